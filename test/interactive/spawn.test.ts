import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { buffer, text } from "node:stream/consumers";
import { spawn as spawnOn } from "sandplane/node";
import { afterEach, expect, test } from "vitest";
import { until } from "../runner/observe.ts";
import { MiB, useLinks } from "./support.ts";

const the = useLinks();

/** Also lists its events, which `closed` resolves with. */
function spawn(options) {
  const [child, events] = [spawnOn({ plane: the.plane, ...options }), []];
  for (const name of ["spawn", "error", "exit", "close"])
    child.on(name, (...args) => events.push([name, ...args.map((arg) => arg?.code ?? arg)]));
  return Object.assign(child, { closed: new Promise((resolve) => child.on("close", () => resolve(events))) });
}
const sh = (script, options = {}) => spawn({ command: "sh", args: ["-c", script], ...options });
const ended = (...status) => [["spawn"], ["exit", ...status], ["close", ...status]];

afterEach(async () => {
  const temporary = (await the.plane.sandboxes.list().all()).filter(({ info }) => info.expiresAt);
  expect(temporary, "no temporary sandbox is left").toEqual([]);
});

test("it has a child process's streams, events and fields, and only the named variables", async () => {
  const child = sh('cat; echo "$A,$VITEST,$PWD" >&2; exit 3', {
    env: { A: "a", B: undefined },
    cwd: "/tmp",
    mounts: [],
  });
  const bytes = randomBytes(3 * MiB);
  child.stdin.end(bytes);
  expect(child.exitCode).toBe(null);
  const [stdout, stderr] = await Promise.all([buffer(child.stdout), text(child.stderr)]);
  expect([stdout.equals(bytes), stderr, await child.closed]).toEqual([true, "a,,/tmp\n", ended(3, null)]);
  expect([child.exitCode, child.signalCode, child.kill()]).toEqual([3, null, false]);
});

test("it closes when nobody reads its output or ends its input", async () => {
  expect(await sh("echo unread").closed).toEqual(ended(0, null));
});

test("a kill before the start arrives after it", async () => {
  const child = spawn({ command: "sleep", args: ["300"] });
  expect([child.kill(), child.killed]).toEqual([true, true]);
  expect([await child.closed, child.signalCode]).toEqual([ended(null, "SIGTERM"), "SIGTERM"]);
});

test("unread streams push back, and a kill still ends it", async () => {
  const child = sh(`head -c ${4 * MiB} /dev/zero; exec sleep 300`);
  child.stdin.on("error", () => {});
  expect(child.stdin.write(Buffer.alloc(4 * MiB))).toBe(false);
  await until(() => child.stdout.readableLength >= child.stdout.readableHighWaterMark);
  expect([child.stdout.readableLength < MiB, child.stdin.writableLength]).toEqual([true, 4 * MiB]);
  child.kill(9);
  expect(await child.closed).toEqual(ended(null, "SIGKILL"));
});

test("a closed stream is a broken pipe, at either end", async () => {
  const deaf = sh("exec <&-; echo closed; exec yes");
  await once(deaf.stdout, "readable");
  deaf.stdin.write(Buffer.alloc(2 * MiB));
  expect((await once(deaf.stdin, "error"))[0].code).toBe("EPIPE");
  deaf.stdout.destroy();
  expect(await deaf.closed).toEqual(ended(null, "SIGPIPE"));
});

test.each([
  ["a missing program", { command: "missing" }, "ENOENT"],
  ["a mount with no grant", { command: "true", mounts: [{ path: "/srv", target: "srv", mode: "ro" }] }, "no_runner"],
])("%s is an error, and no exit", async (_, options, code) => {
  expect(await spawn(options).closed).toEqual([
    ["error", code],
    ["close", null, null],
  ]);
});

test("a given sandbox is used and kept", async () => {
  const sandbox = await the.sandbox();
  await sh("echo kept >file", { sandbox }).closed;
  expect((await sandbox.exec("cat file")).stdout).toBe("kept\n");
  expect(() => sh("true", { sandbox, image: "system" })).toThrow("cannot go with sandbox");
});
