import { execFile } from "node:child_process";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { BIN, cliFor } from "./cli.ts";
import { startEdge } from "./edge.ts";
import { useStack } from "./fixture.ts";
import { AWKWARD_TREE, DESCRIBE, folderWith, sh, tarOf } from "./folders.ts";

const the = useStack();
const { start, sandplane } = cliFor(the);
const QUIET = { code: 0, stdout: "", stderr: "" };
const cp = (...paths) => sandplane(["cp", ...paths]);
const cpThrough = ({ url }, ...paths) => sandplane(["cp", ...paths], { env: { SANDPLANE_URL: url } });
const inside = async (sandbox, command, cwd) => (await sandbox.exec(command, { cwd })).stdout;
const failure = (message) => ({ code: 125, stderr: expect.stringMatching(message) });

test("a folder goes in and comes back with its modes, symlinks, empty folders and odd names", async () => {
  const sandbox = await the.sandbox({ name: "dev" });
  const here = folderWith(`mkdir -m 750 tree; cd tree; ${AWKWARD_TREE}; touch -d @1000000000 run.sh`);
  const original = sh(join(here, "tree"), DESCRIBE);
  expect(await cp(join(here, "tree"), "dev:")).toMatchObject(QUIET);
  expect(await inside(sandbox, DESCRIBE, "tree")).toBe(original);
  await sandbox.exec("cd tree; rm twin; ln deep/er/file twin; chmod u+s run.sh");
  expect(await cp("dev:tree", join(here, "back"))).toMatchObject(QUIET);
  expect(sh(join(here, "back"), DESCRIBE)).toBe(original);
  expect(sh(here, "ls -A; stat -c %a back; stat -c %Y back/run.sh")).toBe("back\ntree\n750\n1000000000\n");
});

test("the destination follows cp's rules in both directions", async () => {
  const tree = "mkdir -p src/sub void into merged; echo a > src/a; echo f > f; echo k > merged/kept; ln -s src alias";
  const pairs = [
    ["f", "renamed"],
    ["f", "into"],
    ["src", "new/"],
    ["src/", "into"],
    ["src/.", "merged"],
    ["alias", "followed"],
    ["void", "into"],
  ];
  const expected = sh(folderWith(`${tree}; ${pairs.map((pair) => `cp -rH ${pair.join(" ")}`).join(";")}`), DESCRIBE);
  const [source, target] = [await the.sandbox(), await the.sandbox()];
  for (const sandbox of [source, target]) await sandbox.exec(tree);
  const [from, to] = [folderWith(tree), folderWith(tree)];
  for (const [one, other] of pairs) {
    const both = [cp(`${from}/${one}`, `${target.id}:${other}`), cp(`${source.id}:${one}`, `${to}/${other}`)];
    expect(await Promise.all(both)).toMatchObject([QUIET, QUIET]);
  }
  expect([await inside(target, DESCRIBE), sh(to, DESCRIBE)]).toEqual([expected, expected]);
});

test("what cp would refuse is refused with the cause, and the other sources are still copied", async () => {
  const sandbox = await the.sandbox({ name: "dev" });
  await sandbox.exec("mkdir d; echo there > f");
  const here = folderWith("mkdir d; echo here > f; ln -s f link");
  for (const [paths, message] of [
    [[`${here}/f`, `${here}/g`], /one side must be/],
    [["dev:missing", here], /missing does not exist/],
    [["dev:f", `${here}/no/such`], /no is not a folder/],
    [[`${here}/f`, "dev:new/"], /new\/ is not a folder/],
    [[`${here}/d`, "dev:f"], /cannot replace the file/],
    [["dev:f", `${here}/link`], /through the symlink/],
    [[`${here}/missing`, `${here}/f`, "dev:d"], /missing does not exist/],
  ]) {
    expect(await cp(...paths)).toMatchObject(failure(message));
  }
  expect(await inside(sandbox, "cat f d/f")).toBe("there\nhere\n");
  expect(sh(here, "ls -A; cat f")).toBe("d\nf\nlink\nhere\n");
});

test("a folder with a file past 100 MB crosses an edge that refuses such bodies and cuts connections", async () => {
  const sandbox = await the.sandbox({ name: "dev" });
  const here = folderWith(`mkdir tree; cd tree; head -c 104000000 /dev/urandom > big; chmod 750 big
    mkdir locked; for n in 1 2 3; do head -c 12000000 big > locked/$n; done; chmod 555 locked`);
  const edge = await startEdge(the.stack.url);
  edge.rules.push(
    { request: /upload=.*offset=33554432/, cutRequest: 5e6, times: 1 },
    { request: /^PUT.*archive/, cutRequest: 1e6, times: 1 },
  );
  expect(await cpThrough(edge, join(here, "tree"), "dev:")).toMatchObject(QUIET);
  expect(await inside(sandbox, DESCRIBE, "tree")).toBe(sh(join(here, "tree"), DESCRIBE));
  expect(edge.cuts).toBe(2);

  const { proxy } = await the.proxied();
  proxy.rules.push({ request: /^GET.*files\?/, after: 30e6, times: 2 });
  expect(await cpThrough(proxy, "dev:tree/big", here)).toMatchObject(QUIET);
  expect([sh(here, "cmp big tree/big; stat -c %a big"), proxy.cuts]).toEqual(["750\n", 2]);
});

test("a folder whose download is cut is asked for again, and one that never arrives leaves nothing", async () => {
  const sandbox = await the.sandbox({ name: "dev" });
  // A cut after a file of zeros looks just like a tar's own end.
  await sandbox.exec("for name in a b; do head -c 4096 /dev/zero > $name; done");
  const tar = tarOf(["a", "b"].map((path) => ({ path, text: "\0".repeat(4096) })));
  const [here, edge] = [folderWith(), await startEdge(the.stack.url)];
  edge.rules.push({ request: /archive/, answer: tar.subarray(0, 512 + 4096), times: 5 });
  expect(await cpThrough(edge, "dev:", here)).toMatchObject(failure(/stopped midway/));
  expect(readdirSync(here)).toEqual([]);
  expect(await cpThrough(edge, "dev:", here)).toMatchObject(QUIET);
  expect(readdirSync(here)).toEqual(["a", "b"]);
});

test("Ctrl-C during a download leaves the old file and nothing else", async () => {
  const sandbox = await the.sandbox({ name: "dev" });
  await sandbox.exec("head -c 2000000 /dev/zero > file");
  const here = folderWith("echo old > file");
  const { proxy } = await the.proxied();
  proxy.rules.push({ request: /files\?/, after: 600_000, times: 1 }, { request: /files\?/, times: Infinity });
  const cli = start(["cp", "dev:file", here], { SANDPLANE_URL: proxy.url });
  await expect.poll(() => proxy.cuts).toBeGreaterThan(1);
  cli.child.kill("SIGINT");
  expect(await cli.done).toMatchObject({ code: 130, stderr: "" });
  expect(sh(here, "ls -A; cat file")).toBe("file\nold\n");
});

test("no tar from a sandbox writes outside the destination or through a symlink", async () => {
  await the.sandbox({ name: "dev" });
  const here = folderWith(`mkdir out outside; echo safe > outside/file
    ln -s ../outside out/old; ln -s ../outside/file out/note`);
  const [out, edge] = [join(here, "out"), await startEdge(the.stack.url)];
  const before = sh(here, DESCRIBE);
  const link = { path: "link", type: "SymbolicLink", linkpath: "../outside" };
  const copy = (entries) => {
    edge.rules.push({ request: /archive/, answer: tarOf(entries), times: 1 });
    return cpThrough(edge, "dev:", out);
  };
  for (const [entries, message] of [
    [[{ path: "../outside/file" }], /outside its folder/],
    [[{ path: join(here, "outside/file") }], /outside its folder/],
    [[link, { path: "link/file" }], /in none of its folders/],
    [[link, { path: "link", type: "Directory" }, { path: "link/file" }], /comes twice/],
    [[{ path: "hard", type: "Link", linkpath: "../outside/file" }], /outside its folder/],
    [[{ path: "hard", type: "Link", linkpath: "note" }], /none of its files/],
    [[{ path: "old", type: "Directory" }, { path: "old/file" }], /cannot replace the symlink/],
  ]) {
    expect(await copy(entries)).toMatchObject(failure(message));
    expect(sh(here, DESCRIBE)).toBe(before);
  }
  const entries = [
    { path: "note", text: "new", mode: 0o4755 },
    { path: "pipe", type: "FIFO" },
  ];
  expect(await copy(entries)).toMatchObject({ code: 0, stderr: expect.stringMatching(/left out pipe/) });
  expect(readFileSync(join(here, "outside/file"), "utf8")).toBe("safe\n");
  expect(statSync(join(out, "note"))).toMatchObject({ size: 3, mode: 0o100755 });
});

test("a terminal shows a progress bar, which is cleared at the end", async () => {
  await the.sandbox({ name: "dev" });
  const env = { PATH: process.env.PATH, SANDPLANE_URL: the.stack.url, SANDPLANE_TOKEN: the.stack.token };
  const args = ["-qec", '"$NODE" "$BIN" cp file dev:', "/dev/null"];
  const options = { cwd: folderWith("echo hi > file"), env: { ...env, NODE: process.execPath, BIN } };
  const { stdout } = await promisify(execFile)("script", args, options);
  expect(stdout).toMatch(/\[[# ]{20}\] +\d+%.*file/);
  expect(stdout.endsWith("\r\x1b[K")).toBe(true);
});
