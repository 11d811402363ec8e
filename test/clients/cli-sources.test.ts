import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, onTestFinished, test } from "vitest";
import { serve } from "../sources/fixture.ts";
import { ALLOW_LOOPBACK, startGitServer } from "../sources/git-server.ts";
import { cliFor } from "./cli.ts";
import { useStack } from "./fixture.ts";
import { AWKWARD_TREE, DESCRIBE, folderWith, sh, sha256 } from "./folders.ts";

const the = useStack({ runner: { env: { ...ALLOW_LOOPBACK, SANDPLANE__ARTIFACTS__ALLOWED_HOSTS: "127.0.0.1" } } });
const { start, sandplane } = cliFor(the);
const live = async () => (await the.plane.sandboxes.list().all()).filter(({ info }) => info.state !== "failed");
const failure = (message) => ({ code: 125, stdout: "", stderr: expect.stringMatching(message) });

afterEach(async () => {
  for await (const sandbox of the.plane.sandboxes.list()) await sandbox.delete();
});

async function ok(...args) {
  const result = await sandplane(args);
  expect(result).toMatchObject({ code: 0, stderr: "" });
  return result.stdout.trim();
}

test("--git clones a private repository with the password from the environment, which the command never sees", async () => {
  const server = await startGitServer();
  onTestFinished(server.stop);
  const repository = server.addRepository("a.git", { README: "one\n" }, { username: "robot", password: "hunter2" });
  repository.git("checkout", "--quiet", "-b", "side");
  repository.commit({ README: "side\n" });
  const url = repository.url.replace("//", "//robot@");
  const command = "cat README; git rev-list --count HEAD; env | grep -r hunter2 - .";
  const args = ["run", "--git", url, "--ref", "side", "--depth", "1", "-c", command];
  expect((await sandplane(args, { env: { SANDPLANE_GIT_PASSWORD: "hunter2" } })).stdout).toBe("side\n1\n");
  const refused = await sandplane(["create", "--git", url.replace("@", ":hunter2@")]);
  expect(refused).toMatchObject(failure(/SANDPLANE_GIT_PASSWORD/));
  expect(refused.stderr).not.toContain("hunter2");
});

test("--tarball takes a small file or a URL, at create or later, and --artifact a download", async () => {
  const file = join(folderWith("mkdir top; echo hi > top/a; tar czf a.tgz top"), "a.tgz");
  const bytes = readFileSync(file);
  const { url } = await serve((_, response) => response.end(bytes));
  const artifact = `url=${url}/model.bin?a=1,2,sha256=${sha256(bytes)},size=${bytes.length}`;
  const id = await ok("create", "--tarball", file, "--strip-components", "1", "--artifact", artifact, "--disk", "64m");
  await ok("seed", id, "--tarball", `${url}/a.tgz`, "--path", "later");
  expect(await ok("exec", id, "-c", "cat a later/top/a; wc -c </artifacts/model.bin")).toBe(`hi\nhi\n${bytes.length}`);
  expect((await the.plane.sandboxes.get(id)).info.limits.diskMb).toBe(64);
});

test("a tarball too large for a seed fills a new sandbox all the same, and only a new one", async () => {
  const here = folderWith(`mkdir top; cd top; ${AWKWARD_TREE}; rm ._double; head -c 34000000 /dev/urandom > big
    ln big big-twin; cd ..; tar cf a.tar top`);
  const args = ["create", "--name", "dev", "--tarball", join(here, "a.tar"), "--strip-components", "1"];
  const id = await ok(...args);
  expect(await ok("exec", id, "-c", DESCRIBE)).toBe(sh(join(here, "top"), DESCRIBE).trim());
  await ok("files", "rm", id, "big");
  expect(await ok(...args)).toBe(id);
  expect(await sandplane(["files", "stat", id, "big"])).toMatchObject(failure(/not_found/));
});

test("a source that is wrong fails with the cause, and leaves no sandbox", async () => {
  const here = folderWith("head -c 7000000 /dev/urandom > noise; tar cf - noise | head -c 6500000 > cut.tar");
  for (const [args, message] of [
    [["--tarball", join(here, "cut.tar")], /could not unpack.*cut\.tar.*Truncated/],
    [["--tarball", join(here, "noise")], /could not unpack.*noise/],
    [["--tarball", join(here, "missing")], /neither a file nor/],
    [["--ref", "main"], /need --git/],
    [["--artifact", "url=http://127.0.0.1/a"], /sha256=HEX/],
  ]) {
    expect(await sandplane(["create", ...args])).toMatchObject(failure(message));
  }
  expect(await live()).toEqual([]);
});

test("Ctrl-C while run's sandbox is being filled deletes it", async () => {
  const { url, seen } = await serve(() => {});
  const cli = start(["run", "--tarball", `${url}/slow.tar`, "--", "true"]);
  await expect.poll(() => seen.requests.length).toBe(1);
  cli.child.kill("SIGINT");
  expect(await cli.done).toMatchObject({ code: 130, stderr: "" });
  expect(await live()).toEqual([]);
});

test("--env-file forwards its variables alone, with a BOM and CRLF too, and --env wins", async () => {
  const here = folderWith(`printf '\\xef\\xbb\\xbfA=é\\r\\nB=file\\r\\n' > good; printf 'A=1\\nhunter2\\n' > bad`);
  const args = ["run", "-e", "B=flag", "--env-file", join(here, "good"), "-c", 'echo "$A,$B,$C"'];
  expect((await sandplane(args, { env: { C: "private" } })).stdout).toBe("é,flag,\n");
  const { stderr } = await sandplane(["create", "--env-file", join(here, "bad")]);
  expect(stderr).toBe(`sandplane: --env-file ${here}/bad: line 2 is not NAME=VALUE\n`);
});

test("a sandbox is paused, forked, stored, restored and stopped", async () => {
  const created = JSON.parse(await ok("create", "--name", "dev", "--ttl", "1h", "--on-ttl", "pause", "--json"));
  expect(created.onTtl).toBe("pause");
  await ok("exec", "dev", "-c", "echo kept > file");
  await ok("pause", "dev");
  expect(await sandplane(["exec", "dev", "--", "true"])).toMatchObject(failure(/sandbox_paused/));
  await ok("resume", "dev");
  await ok("fork", "dev", "--name", "twin", "--env", "SIDE=b");
  expect(await ok("exec", "twin", "-c", "echo $SIDE >> file; cat file")).toBe("kept\nb");
  const snapshot = await ok("snapshots", "create", "twin", "--name", "note");
  expect(await ok("snapshots", "ls")).toMatch(new RegExp(`${snapshot} +note`));
  expect(await ok("run", "--snapshot", snapshot, "--", "cat", "file")).toBe("kept\nb");
  await ok("snapshots", "rm", snapshot);
  expect(await the.plane.snapshots.list().all()).toEqual([]);
  await ok("stop", "dev", "twin");
  expect((await live()).map(({ info }) => info.state)).toEqual(["stopped", "stopped"]);
});

test("the files commands work, and show a name's control characters instead of sending them", async () => {
  const sandbox = await the.plane.sandboxes.create({ name: "dev" });
  const watch = start(["files", "watch", "dev", "--json"]);
  await new Promise((resolve) => watch.child.stderr.once("data", resolve));
  await ok("files", "mkdir", "dev", "a/b");
  await watch.printed('{"type":"created","path":"/workspace/a"}\n');
  await sandbox.files.write("a/\x1b[2J", "0123456789");
  expect(await ok("files", "ls", "dev", "a")).toMatch(/file +644 +10 +\S+ +\\u001b\[2J\ndirectory +755/);
  await ok("files", "mv", "dev", "a/\x1b[2J", "digits");
  expect(await sandplane(["files", "mv", "-n", "dev", "a", "digits"])).toMatchObject(failure(/conflict/));
  expect(await ok("files", "cat", "dev", "digits", "--offset", "2", "--length", "3")).toBe("234");
  expect(JSON.parse(await ok("files", "stat", "dev", "digits", "--json"))).toMatchObject({ size: 10 });
  await ok("files", "rm", "-r", "dev", "a", "digits");
  expect(await sandbox.files.list().all()).toEqual([]);
});
