import { entries } from "tar";
import { inOneMode } from "../runner/modes.ts";
import { bytesOf, outputOf } from "../runner/observe.ts";
import { refusal } from "../support/fixture.ts";
import { archiveUrl, hostFolder } from "./samples.ts";
import { DESCRIBE_TREE, MAKE_TREE, PRINT_XATTRS, SET_XATTRS } from "./trees.ts";

/** The whole of an answer, which must not be a success that ends cleanly. */
const failureOf = (api, url) =>
  api.raw("GET", url).then(async (answer) => (answer.ok ? answer.arrayBuffer() : (await answer.json()).error));

inOneMode(({ concurrent: it }) => {
  it("packs a folder so that GNU tar makes the same one", async ({ stack, api, box, expect }) => {
    await outputOf(box, MAKE_TREE + SET_XATTRS);
    const host = hostFolder(stack.folder);
    host.run("tar --xattrs -xp", await bytesOf(api, archiveUrl(box)));
    const look = `${DESCRIBE_TREE}; ${PRINT_XATTRS}`;
    expect(String(host.run(look))).toBe(await outputOf(box, look));
  });

  it("packs what node-tar reads, through a symlink to the folder, with holes as zeros", async ({
    api,
    box,
    expect,
  }) => {
    const long = "é".repeat(120);
    await outputOf(box, `mkdir -p out/sub; ln -s out link; cd out; truncate -s 1M sub/holes; ln -s ../${long} ${long}`);
    const found = [];
    for await (const entry of entries(await bytesOf(api, archiveUrl(box, "link")), { strict: true })) {
      found.push([entry.path, entry.type, entry.size, entry.linkpath || ""]);
    }
    expect(found.sort()).toEqual([
      ["sub/", "Directory", 0, ""],
      ["sub/holes", "File", 2 ** 20, ""],
      [long, "SymbolicLink", 0, `../${long}`],
    ]);
  });

  it("names what it cannot pack", async ({ api, box, expect }) => {
    await outputOf(box, "mkdir out; touch file out/locked; chmod 0 out/locked");
    const get = (path) => api.send("GET", archiveUrl(box, path));
    expect(await get("out")).toMatchObject(
      refusal(403, "forbidden", { message: expect.stringContaining("out/locked") }),
    );
    expect(await get("missing")).toMatchObject(refusal(404, "not_found"));
    expect(await get("file")).toMatchObject(refusal(409, "conflict"));
  });

  it("does not pack the guest's own files in /proc", async ({ api, box, expect }) => {
    await outputOf(box, "ln -s /proc/self self");
    for (const path of ["/proc", "self", "/proc/1/fd", "/proc/self/root/workspace", "/proc/self/fd/3"]) {
      expect(await failureOf(api, archiveUrl(box, path)), path).toMatchObject({ code: "forbidden" });
    }
  });

  it("fails rather than pad a file that shrinks meanwhile", async ({ api, box, expect }) => {
    await outputOf(box, "truncate -s 1G big");
    const answer = await api.raw("GET", archiveUrl(box));
    await outputOf(box, ": > big");
    await expect(answer.arrayBuffer()).rejects.toThrow();
  });
});
