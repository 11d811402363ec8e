import { randomBytes } from "node:crypto";
import { archiveUrl } from "../archive/samples.ts";
import { DONE, MiB } from "../files/files.ts";
import { bytesOf, sha256 } from "../runner/observe.ts";
import { refusal } from "../support/fixture.ts";

export function files(it, { isolation }) {
  it.for([0, 20_000, 9 * MiB])(
    "has the same %i bytes inside and after a download",
    async (size, { api, shared, expect }) => {
      const [path, bytes] = [`sizes/${size}`, randomBytes(size)];
      expect(await shared.put(path, bytes)).toEqual(DONE);
      expect(await shared.sh(`sha256sum <${path}`)).toContain(sha256(bytes));
      expect(sha256(await bytesOf(api, shared.at("", { path })))).toBe(sha256(bytes));
    },
  );

  it("shares the files of each writable folder between execs and file calls", async ({ shared, expect }) => {
    for (const folder of ["/workspace", "/home/user", "/tmp"]) {
      await shared.put(`${folder}/both/file`, "put ");
      await shared.exec("echo exec >>file; touch new", { cwd: `${folder}/both` });
      expect(await shared.text(`${folder}/both/file`)).toBe("put exec\n");
      expect(await shared.remove(`${folder}/both`, { recursive: true })).toEqual(DONE);
    }
  });

  it("makes, lists, moves and removes, also between its folders", async ({ shared, expect }) => {
    await shared.mkdir("tree/empty");
    await shared.sh("cd tree; echo text >file; ln -s file link");
    expect(await shared.move("tree", "/tmp/tree")).toEqual(DONE);
    expect((await shared.list({ path: "/tmp/tree" })).body.items.map(({ name }) => name)).toEqual([
      "empty",
      "file",
      "link",
    ]);
    expect(await shared.text("/tmp/tree/link")).toBe("text\n");
    expect(await shared.remove("/tmp/tree", { recursive: true })).toEqual(DONE);
    for (const path of ["tree", "/tmp/tree"]) expect(await shared.stat(path)).toMatchObject(refusal(404, "not_found"));
  });

  it("tells a watch what an exec changes", async ({ shared, expect }) => {
    await shared.mkdir("watched/inner");
    const { changes, leave } = await shared.watch({ path: "watched", recursive: true });
    await shared.sh("touch watched/inner/file; rm watched/inner/file");
    await expect.poll(() => changes.at(-1)).toBe("removed /workspace/watched/inner/file");
    expect(changes[0]).toBe("created /workspace/watched/inner/file");
    leave();
  });

  it("packs a folder and unpacks it again, with its modes and links", async ({ api, shared, expect }) => {
    await shared.sh(
      "set -e; mkdir -p packed/sub; cd packed; echo text >sub/f; chmod 750 sub/f; ln sub/f hard; ln -s sub soft",
    );
    await api.ok("PUT", archiveUrl(shared, "unpacked"), await bytesOf(api, archiveUrl(shared, "packed")));
    expect(await shared.sh("cd unpacked; find hard -printf '%m %n\\n'; readlink soft; cat soft/f")).toBe(
      "750 2\nsub\ntext\n",
    );
  });

  it("lets no file call write outside the writable folders", async ({ shared, expect }) => {
    // Only a mount keeps the runner's own user out of the artifacts folder.
    for (const path of ["/file", "/home/file", ...(isolation === "host" ? [] : ["/artifacts/file"])]) {
      expect(await shared.put(path, "x"), path).toMatchObject(refusal(403, "forbidden"));
    }
  });
}
