import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, test, vi } from "vitest";
import { findByArgument } from "../../runners/backends/processes.ts";
import type { Api } from "../support/api.ts";
import { describeBothUsers, NOTHING_USED, refusal, stateOf, usedBy, useStack } from "../support/fixture.ts";
import { tenantBehindProxy } from "../support/link-proxy.ts";
import { probeOf } from "../support/probe.ts";
import type { TestRunner } from "../support/runner.ts";

vi.setConfig({ maxConcurrency: 20 });
const stack = useStack();

/** A guest's last argument names its slot. */
async function slotOf(runner, sandbox) {
  const { stdout } = await sandbox.exec("cat /proc/1/cmdline");
  return runner.slots.find(({ id }) => stdout.includes(id));
}

/** Leaves a file and a process that ignores TERM, HUP and EOF, and returns a count of what the host has of them. */
async function leaveTraces(runner, sandbox, expect) {
  const mark = `trace-${sandbox.id}`;
  const stubborn = `trap "" TERM HUP; touch ${mark}; while :; do sleep 1; done`;
  await sandbox.start(`setsid sh -c '${stubborn}' ${mark} & cat; wait`, { openStdin: true });
  // The file may be inside a disk image, which the host cannot see into, so its slot stands for it.
  await sandbox.exec(`until [ -e ${mark} ]; do sleep 0.01; done`);
  const slot = await slotOf(runner, sandbox);
  const traces = () => ({ file: existsSync(slot.path), process: findByArgument(mark).length > 0 });
  await expect.poll(traces).toEqual({ file: true, process: true });
  return traces;
}
const NO_TRACES = { file: false, process: false };

describeBothUsers((user) => {
  let api: Api, runner: TestRunner;
  const proxies = [];
  const behindProxy = async (quota) => {
    const own = await tenantBehindProxy(stack, user, quota);
    proxies.push(own.proxy);
    const leave = () => [own.proxy.refuse(true), own.proxy.cut()];
    return { ...own, leave, comeBack: () => own.proxy.refuse(false) };
  };
  beforeAll(async () => {
    ({ api, runner } = await behindProxy());
  });
  afterAll(() => proxies.map((proxy) => proxy.close()));

  test("a sandbox that idled out starts again on the next call, with its files and variables", async ({ expect }) => {
    const sandbox = await api.create({ env: { WORD: "kept" } });
    await sandbox.exec("echo work >file; echo home >~/file");
    await api.ok("PATCH", sandbox.path, { idleMs: 500 });
    await expect.poll(sandbox.get).toMatchObject({ state: "stopped", reason: "it was idle" });
    await api.ok("PATCH", sandbox.path, { idleMs: 0 });
    expect((await sandbox.exec("cat file ~/file; echo $WORD")).stdout).toBe("work\nhome\nkept\n");
    expect(await stateOf(sandbox)).toBe("running");
  });

  test("a sandbox does not idle out before the call that started it has arrived", async ({ expect }) => {
    const { api, proxy } = await behindProxy();
    proxy.lag(200);
    const sandbox = await api.create({ idleMs: 100 });
    expect((await sandbox.exec("echo ran")).stdout).toBe("ran\n");
  });

  test("a background process keeps a sandbox from idling, until it ends", async ({ expect }) => {
    const sandbox = await api.create({ idleMs: 0 });
    const { stdout: pid } = await sandbox.exec("sleep 300 >/dev/null 2>&1 & echo $!");
    await api.ok("PATCH", sandbox.path, { idleMs: 300 });
    await sleep(2500);
    expect(await stateOf(sandbox)).toBe("running");
    expect((await sandbox.exec(`kill ${pid}`)).end.exitCode).toBe(0);
    await expect.poll(() => stateOf(sandbox)).toBe("stopped");
  });

  test("stop ends the processes, keeps the files, and can be repeated", async ({ expect }) => {
    const sandbox = await api.create();
    const traces = await leaveTraces(runner, sandbox, expect);
    for (const _ of [1, 2]) expect((await api.ok("POST", `${sandbox.path}/stop`)).state).toBe("stopped");
    expect(traces()).toEqual({ file: true, process: false });
    await sandbox.delete();
    await expect.poll(traces).toEqual(NO_TRACES);
  });

  test("a result can be read after its sandbox is deleted", async ({ expect }) => {
    const sandbox = await api.create();
    const result = await sandbox.exec("echo out; echo err >&2; exit 3");
    await sandbox.delete();
    const exec = `${sandbox.path}/execs/${result.id}`;
    expect(await api.ok("GET", exec)).toEqual(result);
    expect(await (await api.raw("GET", `${exec}/stderr`)).text()).toBe("err\n");
    expect((await api.ok("GET", `${sandbox.path}/execs`)).items).toMatchObject([{ id: result.id, end: result.end }]);
    expect(await api.send("POST", `${sandbox.path}/execs`, { command: "true" })).toMatchObject(
      refusal(404, "not_found"),
    );
  });

  test("a delete leaves nothing on the host of a process that ignores EOF and TERM", async ({ expect }) => {
    const sandbox = await api.create();
    const traces = await leaveTraces(runner, sandbox, expect);
    await sandbox.delete();
    await expect.poll(traces).toEqual(NO_TRACES);
    const firstEnd = async () => (await api.ok("GET", `${sandbox.path}/execs`)).items.at(-1).end;
    await expect.poll(firstEnd).toEqual({ reason: "killed" });
  });

  test("a name leads to the same files, and to a 409 naming a field that differs", async ({ expect }) => {
    const settings = { name: "build", limits: { memoryMb: 256 }, env: { A: "1" } };
    await (await api.create(settings)).exec("echo same >file");
    expect((await (await api.create(settings)).exec("cat file")).stdout).toBe("same\n");
    for (const [field, change] of [
      ["limits.memoryMb", { limits: { memoryMb: 128 } }],
      ["env", { env: { A: "2" } }],
    ]) {
      const answer = await api.send("POST", "/v1/sandboxes", { ...settings, ...change });
      expect(answer).toMatchObject(refusal(409, "conflict", { field, message: expect.stringContaining(field) }));
    }
  });

  test("a TTL removes a sandbox, unless a patch has lifted it", async ({ expect }) => {
    const [spared, doomed] = [await api.create({ ttlMs: 8000 }), await api.create()];
    const { expiresAt } = await spared.get();
    await api.ok("PATCH", spared.path, { ttlMs: null });
    const traces = await leaveTraces(runner, doomed, expect);
    await api.ok("PATCH", doomed.path, { ttlMs: Math.max(1, Date.parse(expiresAt) + 1000 - Date.now()) });
    await expect.poll(traces).toEqual(NO_TRACES);
    expect(await doomed.get()).toMatchObject({ state: "deleted", reason: "its ttlMs ran out" });
    expect((await spared.exec("echo alive")).stdout).toBe("alive\n");
  });

  test("a TTL holds on both sides while the runner is away", async ({ expect }) => {
    const { api, runner, leave } = await behindProxy();
    const sandbox = await api.create();
    const traces = await leaveTraces(runner, sandbox, expect);
    await api.ok("PATCH", sandbox.path, { ttlMs: 2000 });
    leave();
    await expect.poll(traces).toEqual(NO_TRACES);
    await expect.poll(() => usedBy(api)).toEqual(NOTHING_USED);
    expect(await stateOf(sandbox)).toBe("deleted");
  });

  test("a quota of 1 is freed by a failed create and by a delete while the runner is away", async ({ expect }) => {
    const { api, runner, leave, comeBack } = await behindProxy({ sandboxes: 1 });
    const orphan = await api.create();
    const traces = await leaveTraces(runner, orphan, expect);
    leave();
    await orphan.delete();
    expect(await usedBy(api)).toEqual(NOTHING_USED);
    expect(await api.send("POST", "/v1/sandboxes")).toMatchObject(refusal(503, "runner_offline"));
    expect(await usedBy(api)).toEqual(NOTHING_USED);
    expect(traces()).toEqual({ file: true, process: true });

    comeBack();
    await expect.poll(traces).toEqual(NO_TRACES);
    expect(await stateOf(await api.create())).toBe("running");
  });

  test("a sandbox that the record does not know is stopped, and its files are kept", async ({ expect }) => {
    const { api, runner, proxy } = await behindProxy();
    const sandbox = await api.create();
    const traces = await leaveTraces(runner, sandbox, expect);
    await probeOf(stack).sql("DELETE FROM sandboxes WHERE id = ?", sandbox.id);
    proxy.cut();
    await expect.poll(() => traces().process).toBe(false);
    await expect.poll(() => runner.log).toContain("does not know this sandbox");
    await probeOf(stack).ringAlarm(runner.id);
    expect(traces().file).toBe(true);
  });

  test("the history lists execs newest first, in pages", async ({ expect }) => {
    const sandbox = await api.create();
    for (const code of [0, 1, 2]) await sandbox.exec(`printf ab; exit ${code}`, { id: `exec-${code}` });
    await sandbox.start("sleep 300", { id: "exec-3" });
    const first = await api.ok("GET", `${sandbox.path}/execs?limit=3`);
    expect(first.items).toMatchObject([
      { id: "exec-3", end: null, durationMs: null },
      { id: "exec-2", command: "printf ab; exit 2", end: { exitCode: 2 }, stdoutBytes: 2 },
      { id: "exec-1" },
    ]);
    const second = await api.ok("GET", `${sandbox.path}/execs?limit=3&cursor=${first.nextCursor}`);
    expect(second).toMatchObject({ items: [{ id: "exec-0" }], nextCursor: null });
  });
});
