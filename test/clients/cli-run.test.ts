import { randomBytes } from "node:crypto";
import { afterEach, expect, test } from "vitest";
import { cliFor } from "./cli.ts";
import { seq, useStack } from "./fixture.ts";

const the = useStack();
const { start, sandplane } = cliFor(the);

afterEach(async () => {
  expect(await the.plane.sandboxes.list().all(), "run leaves no sandbox behind").toEqual([]);
});

test("run keeps stdout and stderr apart, and exits with the command's code", async () => {
  const result = await sandplane(["run", "-c", "echo out; echo err >&2; exit 7"]);
  expect(result).toMatchObject({ code: 7, stdout: "out\n", stderr: "err\n" });
});

test.each([
  ["a signal", ["-c", "kill -TERM $$"], 143, /^$/],
  ["a timeout", ["--timeout", "100ms", "--", "sleep", "1000"], 124, /timed out/],
  ["a missing program", ["--", "no-such-program"], 127, /could not start.*no-such-program/],
  ["a refused sandbox", ["--runner-label", "gpu=yes", "--", "true"], 125, /no_runner/],
  ["a refused exec", ["-c", ""], 125, /command.*\(invalid\)/],
  ["no command", [], 125, /give either/],
  ["a duration without a unit", ["--timeout", "30", "--", "true"], 125, /such as 500ms/],
  ["an option after the program", ["grep", "-i", "word"], 125, /put -- between/],
  ["a variable that is not set", ["--env", "UNSET", "--", "true"], 125, /UNSET.*not set/],
])("%s has its exit code and message", async (_, args, code, message) => {
  expect(await sandplane(["run", ...args])).toMatchObject({ code, stdout: "", stderr: expect.stringMatching(message) });
});

test("only the named variables are passed on, and the folder is as asked", async () => {
  const args = ["run", "--env", "A=x=y", "--env", "B", "--cwd", "/tmp", "-c", 'echo "$A,$B,$C,$SANDPLANE_TOKEN,$PWD"'];
  expect((await sandplane(args, { env: { B: "ours", C: "private" } })).stdout).toBe("x=y,ours,,,/tmp\n");
});

test("-i is a byte-exact pipe, and without it stdin is empty", async () => {
  const stdin = randomBytes(3_000_000);
  expect((await sandplane(["run", "-i", "--", "cat"], { stdin })).bytes.equals(stdin)).toBe(true);
  expect(await sandplane(["run", "--", "cat"], { stdin })).toMatchObject({ code: 0, stdout: "" });
});

test("a command may end without reading its input, whether or not that is closed", async () => {
  const head = await sandplane(["run", "-i", "--", "head", "-n1"], { stdin: seq(1_000_000) });
  expect(head).toMatchObject({ code: 0, stdout: "1\n", stderr: "" });
  expect((await start(["run", "-i", "--", "true"]).done).code).toBe(0);
});

test("output survives cut connections", async () => {
  const { proxy } = await the.proxied();
  proxy.rules.push({ request: /events/, after: 500_000, times: 3 });
  const { bytes, code } = await sandplane(["run", "--", "seq", "400000"], { env: { SANDPLANE_URL: proxy.url } });
  expect([bytes.equals(seq(400_000)), code, proxy.cuts]).toEqual([true, 0, 3]);
});

test("Ctrl-C reaches the command, which decides the exit code", async () => {
  const cli = start(["run", "-c", "trap 'echo caught; exit 9' INT; echo ready; while :; do sleep 0.1; done"]);
  await cli.printed("ready");
  cli.child.kill("SIGINT");
  expect(await cli.done).toMatchObject({ code: 9, stdout: "ready\ncaught\n" });
});

test("Ctrl-C again ends a command that ignores it", async () => {
  const cli = start(["run", "-c", "trap '' INT; echo ready; sleep 1000"]);
  await cli.printed("ready");
  const again = setInterval(() => cli.child.kill("SIGINT"), 200);
  expect((await cli.done.finally(() => clearInterval(again))).code).toBe(130);
});

test("a closed stdout ends it quietly", async () => {
  const cli = start(["run", "--", "yes"]);
  await cli.printed("y\n");
  cli.child.stdout.destroy();
  expect(await cli.done).toMatchObject({ code: 141, stderr: "" });
});

test("the sandbox of a killed CLI has its limits and an expiry", async () => {
  const cli = start(["run", "--cpus", "0.5", "--memory", "0.25g", "--pids", "32", "-c", "echo ready; sleep 1000"]);
  await cli.printed("ready");
  cli.child.kill("SIGKILL");
  const sandbox = await the.plane.sandboxes.list().first();
  await sandbox.delete();
  expect(sandbox.info).toMatchObject({ expiresAt: expect.any(String), limits: { cpus: 0.5, memoryMb: 256, pids: 32 } });
});
