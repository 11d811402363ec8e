import {
  chmodSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { tarOf } from "../archive/samples.ts";
import { write } from "../disk/host.ts";
import { DONE } from "../files/files.ts";
import { outputOf } from "../runner/observe.ts";
import { refusal } from "../support/fixture.ts";
import { ifOffered, NEEDING } from "./offers.ts";
import { copiesOf } from "./pause.ts";

const READ_ONLY = /Read-only file system/g;

/** A folder with one `file` in it. Any uid may write both, so that only a mount's mode can refuse. */
function folderWith(parent, name, text = name) {
  const path = join(parent, name);
  mkdirSync(path);
  writeFileSync(join(path, "file"), text);
  chmodSync(path, 0o777);
  chmodSync(join(path, "file"), 0o666);
  return path;
}

const textIn = (folder) => readFileSync(join(folder, "file"), "utf8");
const tryExec = (api, box, command) => api.send("POST", `${box.path}/execs`, { command });

function hostMounts(it) {
  it("mounts folders and files, read-only unless told otherwise", async ({ create, source, expect }) => {
    const [a, b, c, d] = ["a", "b", "c", "d"].map((name) => folderWith(source, name));
    const box = await create({
      mounts: [
        { path: a, target: "/mnt/deep/ro" },
        { path: join(b, "file"), target: "in/ro.txt" },
        { path: c, target: "/mnt/rw", mode: "rw" },
        { path: join(d, "file"), target: "/home/user/rw.txt", mode: "rw" },
      ],
    });
    const files = "/mnt/deep/ro/file in/ro.txt /mnt/rw/file ~/rw.txt";
    const { stdout, stderr } = await box.exec(`for f in ${files}; do cat $f; printf + >>$f; done; touch in/beside`);
    expect(stdout).toBe("abcd");
    expect(stderr.trim().split("\n")).toEqual(Array(2).fill(expect.stringMatching(READ_ONLY.source)));
    expect([a, b, c, d].map(textIn)).toEqual(["a", "b", "c+", "d+"]);

    writeFileSync(join(a, "file"), "changed");
    expect(await box.text("/mnt/deep/ro/file")).toBe("changed");
    expect(await box.put("/mnt/deep/ro/file", "x")).toMatchObject(refusal(403, "forbidden"));
    expect(await box.put("/mnt/rw/file", "put")).toEqual(DONE);
    expect([a, c].map(textIn)).toEqual(["changed", "put"]);
  });

  it("mounts a folder as the workspace, and leaves it whole after a delete", async ({ create, source, expect }) => {
    const path = folderWith(source, "project");
    const box = await create({ mounts: [{ path, target: "/workspace", mode: "rw" }] });
    await box.sh("cp file copy");
    await box.to("stop");
    expect(await box.sh("cat copy")).toBe("project");
    await box.delete();
    expect(readdirSync(path)).toEqual(["copy", "file"]);
  });

  it.for(["/workspace", "/workspace/data"])(
    "leaves a mount at %s out of the disk limit and of snapshots",
    async (target, { api, create, source, onTestFinished, expect }) => {
      const box = await create({ limits: { diskMb: 16 }, mounts: [{ path: source, target, mode: "rw" }] });
      // The writer stays for long enough that a watchdog would measure and end it.
      const linger = `for i in 1 2 3 4 5 6; do sleep 0.2; ${write("~/own$i", 1)}; done`;
      await box.sh(`${write(`${target}/big`, 40)} && ${linger}`);
      const [fork, restored] = await copiesOf({ api, create, onTestFinished }, box, { mounts: [] });
      expect(await restored.sh("find /workspace -type f; ls ~/own6")).toBe("/home/user/own6\n");
      expect(await outputOf(fork, "ls ~/own6")).toBe("/home/user/own6\n");
      expect(readdirSync(source)).toEqual(["big"]);
    },
  );

  it("does not start again once a source has become a link out of the root", async ({
    site,
    api,
    create,
    source,
    expect,
  }) => {
    const path = folderWith(source, "inside");
    const box = await create({ mounts: [{ path, target: "data" }] });
    await box.to("stop");
    renameSync(path, `${path}.away`);
    symlinkSync(folderWith(site.stack.folder, "between-starts"), path);
    expect(await tryExec(api, box, "cat data/file")).toMatchObject(refusal(403, "forbidden"));
    rmSync(path);
    renameSync(`${path}.away`, path);
    expect(await box.sh("cat data/file")).toBe("inside");
  });

  it("never shows what is outside the root while a source flips to a link and back", async ({
    site,
    api,
    tryCreate,
    source,
    expect,
  }) => {
    const [path, link] = [folderWith(source, "inside"), join(source, "link")];
    symlinkSync(folderWith(site.stack.folder, "during-launches"), link);
    const flip = () => {
      for (const [from, to] of [
        [path, `${path}.away`],
        [link, path],
        [`${path}.away`, link],
      ])
        renameSync(from, to);
    };
    const flipping = setInterval(flip, 3);
    try {
      // A refusal before the launch proves little, so only launches count.
      for (let launches = 0; launches < 4; ) {
        const { status, body } = await tryCreate({ mounts: [{ path, target: "/mnt/data" }] });
        if (status !== 403 || !body.error.message.includes("does not exist")) launches++;
        if (status !== 201) continue;
        expect(await outputOf(api.handle(body.id), "cat /mnt/data/file")).toBe("inside");
        await api.handle(body.id).delete();
      }
    } finally {
      clearInterval(flipping);
    }
  });

  it.for(["a folder of the host", "/etc"])(
    "follows no link to %s that the sandbox puts in place of a target's parent",
    async (where, { site, api, create, source, expect }) => {
      const outside = folderWith(site.stack.folder, crypto.randomUUID());
      const box = await create({ mounts: [{ path: folderWith(source, "data"), target: "parent/alternatives" }] });
      await box.sh(`mv parent moved && ln -s ${where === "/etc" ? where : outside} parent`);
      await box.to("stop");
      // It may refuse to start, or put the folder back.
      const { status, body } = await tryExec(
        api,
        box,
        "cat /etc/alternatives/file; echo; cat parent/alternatives/file",
      );
      if (status === 200) expect(body.stdout).toBe("\ndata");
      else expect(body.error.message).toContain("parent");
      expect(readdirSync(outside)).toEqual(["file"]);
    },
  );
}

function readOnlyWorkspace(it) {
  it("seeds an offline_readonly workspace, which nothing can then change", async ({ create, expect }) => {
    const base64 = tarOf({ path: "file", data: "seeded" }).toString("base64");
    const box = await create({ ...NEEDING.readOnlyWorkspace, seed: { tarball: { base64 } } });
    for (const _ of ["as created", "after a stop"]) {
      const { stdout, stderr } = await box.exec("touch new; rm file; chmod 600 file; cp file ~ && cat file");
      expect([stdout, stderr.match(READ_ONLY)?.length]).toEqual(["seeded", 3]);
      expect(await box.put("file", "x")).toMatchObject(refusal(403, "forbidden"));
      await box.to("stop");
    }
  });
}

export function mounts(it, expects) {
  ifOffered(it, expects, "mounts", hostMounts);
  ifOffered(it, expects, "readOnlyWorkspace", readOnlyWorkspace);
}
