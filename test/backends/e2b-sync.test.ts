import { execFileSync } from "node:child_process";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, it } from "vitest";
import { Channel } from "../../protocol/call.ts";
import { fullReference } from "../../protocol/images.ts";
import { Peer, serveWith } from "../../protocol/peer.ts";
import { Folder, identityOf } from "../../runners/backends/e2b/sync/folder.ts";
import { merge } from "../../runners/backends/e2b/sync/merge.ts";
import { folderMethods, RemoteFolder } from "../../runners/backends/e2b/sync/wire.ts";
import { templateOf } from "../../runners/backends/e2b/templates.ts";
import { removeFolder } from "../support/runner.ts";

const top = fs.mkdtempSync(join(tmpdir(), "sandplane-sync-"));
afterAll(() => removeFolder(top));

/** Two real folders, one of them behind a link as a sandbox's is. */
function pair({ writable = true, methods = {}, ...limits } = {}) {
  const root = fs.mkdtempSync(join(top, "pair-"));
  const [host, box, outside] = ["host", "box", "outside"].map((name) => join(root, name));
  for (const path of [host, box, outside]) fs.mkdirSync(path);
  const serve = serveWith({ ...folderMethods, ...methods });
  const far = new Peer({ side: "listener", serve, send: (bytes) => near.receive(bytes), close() {} });
  const near = new Peer({ side: "dialer", send: (bytes) => far.receive(bytes), close() {} });
  const place = { syncMb: 1, syncFiles: 100, ...limits };
  const identity = identityOf(fs.statSync(host, { bigint: true }));
  const sides = {
    host: new Folder({ ...place, path: host, identity }),
    sandbox: new RemoteFolder(near, { ...place, path: box }),
  };
  const agreed = new Map();
  const sh = (cwd) => (script) => execFileSync("sh", ["-ec", script], { cwd, encoding: "utf8" });
  return { host, box, outside, onHost: sh(host), inBox: sh(box), sync: () => merge(sides, agreed, writable) };
}

function treeOf(folder, prefix = "") {
  const entries = fs.readdirSync(folder, { withFileTypes: true }).flatMap((entry) => {
    const [path, name] = [join(folder, entry.name), prefix + entry.name.replace(/conflict-\w+/, "conflict")];
    if (entry.isDirectory()) return [[name, "/"], ...Object.entries(treeOf(path, `${name}/`))];
    return [[name, entry.isSymbolicLink() ? `-> ${fs.readlinkSync(path)}` : fs.readFileSync(path, "utf8").trim()]];
  });
  return Object.fromEntries(entries);
}

it("carries changes, deletions and changes of kind both ways", async () => {
  const { host, box, onHost, inBox, sync } = pair();
  onHost("mkdir -p a/b gone; echo 1 >a/b/c; echo 2 >gone/d; echo 3 >e; echo 4 >f; ln -s /usr/bin own");
  await sync();
  inBox("rm -r gone e a; mkdir e; echo 5 >e/g; echo 6 >a; ln -s ../a e/up");
  onHost("rm f; echo 7 >h");
  await sync();
  const both = { a: "6", e: "/", "e/g": "5", "e/up": "-> ../a", h: "7", own: "-> /usr/bin" };
  expect([treeOf(host), treeOf(box)]).toEqual([both, both]);
});

it("keeps what the host changed meanwhile, and the sandbox's version beside it", async () => {
  const { host, box, onHost, inBox, sync } = pair();
  onHost("mkdir d e; for f in both deleted same d/old e/old; do echo 0 >$f; done");
  await sync();
  inBox("echo box >both; rm -r deleted d e; echo file >e; echo alike >same");
  onHost("for f in both deleted d/new e/new; do echo host >$f; done; echo alike >same");
  await sync();
  expect(treeOf(host)).toEqual({
    ...{ both: "host", "both.conflict": "box", deleted: "host", same: "alike" },
    ...{ d: "/", "d/new": "host", e: "/", "e/new": "host", "e/old": "0", "e.conflict": "file" },
  });
  expect(treeOf(box)).toEqual(treeOf(host));
});

it("undoes changes to a read-only mount, and brings none back", async () => {
  const { host, box, onHost, inBox, sync } = pair({ writable: false });
  onHost("echo 1 >a; echo 2 >b");
  await sync();
  inBox("echo changed >a; rm b; mkdir c; touch c/d");
  await sync();
  for (const folder of [host, box]) expect(treeOf(folder)).toEqual({ a: "1", b: "2" });
});

it("follows no link, and brings back none that leads out, and no setuid bit", async () => {
  const { host, outside, onHost, inBox, sync } = pair();
  onHost(`ln -s ${outside} way`);
  await sync();
  inBox("rm way; mkdir way; echo 1 >way/file; chmod 6755 way/file; mkfifo pipe");
  inBox("ln -s /etc/passwd a; ln -s ../outside b; ln -s . here; ln -s here/.. c; ln -s ../../outside way/d");
  await sync();
  expect(treeOf(host)).toEqual({ way: "/", "way/file": "1", here: "-> ." });
  expect(fs.statSync(join(host, "way/file")).mode & 0o7777).toBe(0o755);
  expect(treeOf(outside)).toEqual({});
});

it.each(["../outside/file", "/file", "way/file", "long"])(
  "writes nothing for a listing's false entry %s",
  async (path) => {
    const listing = [{ path, kind: "file", stamp: "1", size: 1, mode: 0o644, mtimeMs: 0 }];
    const answer = (text) => (_, call) => call.send(Channel.data, Buffer.from(text));
    const methods = { scan: answer(JSON.stringify(listing)), read: answer(path === "long" ? "xx" : "x") };
    const { host, outside, onHost, sync } = pair({ methods: { ...methods, setAside: () => null, put: () => null } });
    onHost(`ln -s ${outside} way`);
    const failure = await sync().catch((error) => error.message);
    expect(failure).toMatch({ long: "longer than was listed", "way/file": "ENOTDIR" }[path] ?? "no folder can hold");
    expect([treeOf(host), treeOf(outside)]).toEqual([{ way: `-> ${outside}` }, {}]);
  },
);

it("fails past either limit before it changes anything", async () => {
  const { host, onHost, inBox, sync } = pair({ syncFiles: 3 });
  onHost("echo 1 >a");
  await sync();
  inBox("rm a; touch b c d e");
  await expect(sync()).rejects.toThrow("more than 3 files (e2b.syncFiles)");
  inBox("rm c d e; truncate -s 2M c");
  await expect(sync()).rejects.toThrow("more than 1 MB (e2b.syncMb)");
  expect(treeOf(host)).toEqual({ a: "1" });
  inBox("rm c");
  await sync();
  expect(treeOf(host)).toEqual({ b: "" });
});

it("deletes nothing when the mount point itself is moved away", async () => {
  const { host, box, outside, onHost, sync } = pair();
  onHost("echo 1 >a");
  await sync();
  fs.renameSync(box, `${box}.old`);
  await sync();
  for (const folder of [host, box]) expect(treeOf(folder)).toEqual({ a: "1" });
  fs.rmSync(box, { recursive: true });
  fs.symlinkSync(outside, box);
  await expect(sync()).rejects.toThrow("leads through a link");
  expect(treeOf(host)).toEqual({ a: "1" });
});

it("ends with equal sides after any changes, with every surviving write on both", async () => {
  const { host, box, sync } = pair({ syncFiles: 1000 });
  let seed = 7;
  const pick = (items) => {
    seed = (seed * 48271) % 2147483647;
    return items[seed % items.length];
  };
  for (let round = 0, serial = 0; round < 25; round++) {
    const written = [];
    for (let step = 0; step < 5; step++) {
      const path = join(pick([host, box]), pick(["a", "b", "a/a", "a/b", "b/a", "a/a/a"]));
      try {
        fs.rmSync(path, { recursive: true, force: true });
        if (pick([true, false, false])) continue;
        fs.mkdirSync(join(path, ".."), { recursive: true });
        fs.writeFileSync(path, `${++serial}`);
        written.push(`${serial}`);
      } catch {
        // A file is where its folder would be.
      }
    }
    const contents = (folder) =>
      execFileSync("find", [folder, "-type", "f", "-exec", "awk", "1", "{}", "+"], { encoding: "utf8" }).split("\n");
    const present = [...contents(host), ...contents(box)];
    await sync();
    execFileSync("diff", ["-r", host, box]);
    expect(contents(host)).toEqual(expect.arrayContaining(written.filter((each) => present.includes(each))));
  }
});

it.each(["base", "team/tools", "tools:v2", "example.com/a/b"])("reads the image %s as that template", (name) => {
  expect(templateOf(fullReference(name))).toBe(name);
});
