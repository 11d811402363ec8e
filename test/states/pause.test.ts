import { setTimeout as sleep } from "node:timers/promises";
import { beforeAll, test, vi } from "vitest";
import { describeBothUsers, NOTHING_USED, refusal, stateOf, usedBy, useStack } from "../support/fixture.ts";

vi.setConfig({ maxConcurrency: 4 });
const stack = useStack();

const COUNTER = "for ((i = 0; ; i++)); do echo $i; sleep 0.02; done";

describeBothUsers((user) => {
  const ownRunner = async (quota = {}) => {
    const api = await stack.addTenant(quota);
    return { api, runner: await stack.addRunner({ ...user, register: { tenantId: api.tenantId } }) };
  };
  let api = stack.api;
  beforeAll(async () => {
    ({ api } = await ownRunner());
  });

  test("execs that arrive together during a stop all get an answer", async ({ expect }) => {
    const sandbox = await api.create();
    for (let round = 0; round < 5; round++) {
      const stop = api.ok("POST", `${sandbox.path}/stop`);
      const results = await Promise.all([1, 2, 3, 4].map((delay) => sleep(delay).then(() => sandbox.exec("true"))));
      await stop;
      for (const { end } of results) expect(["exited", "killed"]).toContain(end.reason);
    }
  });

  /** Starts a counter, and returns a check of whether it is counting. */
  async function counter(client, sandbox, expect) {
    const exec = await sandbox.start(COUNTER);
    const bytes = async () => (await client.ok("GET", exec)).stdoutBytes;
    await expect.poll(bytes).toBeGreaterThan(0);
    const stands = async () => {
      await sleep(200);
      const before = await bytes();
      await sleep(500);
      expect(await bytes()).toBe(before);
    };
    const moves = async () => await expect.poll(bytes).toBeGreaterThan((await bytes()) + 10);
    return { exec, stands, moves };
  }

  test("a pause freezes processes, and a resume continues them where they were", async ({ expect }) => {
    const sandbox = await api.create();
    const { exec, stands, moves } = await counter(api, sandbox, expect);
    for (const _ of [1, 2]) expect((await api.ok("POST", `${sandbox.path}/pause`)).state).toBe("paused");
    await stands();
    expect(await api.send("POST", `${sandbox.path}/execs`, { command: "true" })).toMatchObject(
      refusal(409, "sandbox_paused"),
    );
    for (const _ of [1, 2]) expect((await api.ok("POST", `${sandbox.path}/resume`)).state).toBe("running");
    await moves();
    await api.ok("POST", `${exec}/kill`);
    const lines = (await api.ok("GET", exec)).stdout.trim().split("\n").map(Number);
    expect(lines).toEqual([...lines.keys()]);
  });

  test("a timeout counts only the time in which the exec could run", async ({ expect }) => {
    const sandbox = await api.create();
    const exec = await sandbox.start("sleep 300", { timeoutMs: 3000 });
    await api.ok("POST", `${sandbox.path}/pause`);
    await sleep(3500);
    await api.ok("POST", `${sandbox.path}/resume`);
    const { end, durationMs } = await api.ok("GET", `${exec}?wait=true`);
    expect(end).toEqual({ reason: "timed_out" });
    expect(durationMs).toBeGreaterThan(6000);
  });

  test("a pause frees the cpus but not the memory, and a resume needs them back", async ({ expect }) => {
    const { api } = await ownRunner({ cpus: 1 });
    const sandbox = await api.create();
    const { stands, moves } = await counter(api, sandbox, expect);
    await api.ok("POST", `${sandbox.path}/pause`);
    expect(await usedBy(api)).toEqual({ sandboxes: 1, cpus: 0, memoryMb: 512 });
    const other = await api.create();
    expect(await api.send("POST", `${sandbox.path}/resume`)).toMatchObject(
      refusal(429, "quota_exceeded", { field: "cpus" }),
    );
    expect(await stateOf(sandbox)).toBe("paused");
    await stands();
    await other.delete();
    await api.ok("POST", `${sandbox.path}/resume`);
    await moves();
    expect(await usedBy(api)).toEqual({ sandboxes: 1, cpus: 1, memoryMb: 512 });
    await sandbox.delete();
    expect(await usedBy(api)).toEqual(NOTHING_USED);
  });

  test("a paused sandbox does not idle out, and can be stopped or deleted", async ({ expect }) => {
    const [stopped, deleted] = [await api.create(), await api.create()];
    const execs = [await stopped.start("touch kept; sleep 300"), await deleted.start("sleep 300")];
    await stopped.exec("until [ -e kept ]; do sleep 0.01; done");
    for (const { path } of [stopped, deleted]) await api.ok("POST", `${path}/pause`);
    await api.ok("PATCH", stopped.path, { idleMs: 100 });
    await sleep(1000);
    expect(await stateOf(stopped)).toBe("paused");
    expect((await api.ok("POST", `${stopped.path}/stop`)).state).toBe("stopped");
    await deleted.delete();
    for (const exec of execs) expect((await api.ok("GET", `${exec}?wait=true`)).end).toEqual({ reason: "killed" });
    expect((await api.ok("POST", `${stopped.path}/pause`)).state).toBe("stopped");
    expect((await stopped.exec("ls")).stdout).toBe("kept\n");
  });

  test("a sandbox can pause when its TTL ends, and then has no TTL", async ({ expect }) => {
    const sandbox = await api.create({ onTtl: "pause" });
    const { stands, moves } = await counter(api, sandbox, expect);
    await api.ok("PATCH", sandbox.path, { ttlMs: 300 });
    await expect.poll(sandbox.get).toMatchObject({ state: "paused", reason: "its ttlMs ran out", expiresAt: null });
    await stands();
    await api.ok("POST", `${sandbox.path}/resume`);
    await moves();
    expect(await stateOf(sandbox)).toBe("running");
  });

  test("a pause outlasts its daemon, and after a host restart the files are there", async ({ expect }) => {
    const { api, runner } = await ownRunner();
    const sandbox = await api.create();
    await sandbox.exec("echo kept >file");
    const { exec, stands, moves } = await counter(api, sandbox, expect);
    await api.ok("POST", `${sandbox.path}/pause`);
    await runner.kill();
    await runner.start();
    await stands();
    await api.ok("POST", `${sandbox.path}/resume`);
    await moves();

    await api.ok("POST", `${sandbox.path}/pause`);
    await runner.destroy();
    await runner.start();
    expect(await stateOf(sandbox)).toBe("stopped");
    expect((await api.ok("GET", exec)).end.reason).toBe("lost");
    expect((await api.ok("POST", `${sandbox.path}/resume`)).state).toBe("running");
    expect((await sandbox.exec("cat file")).stdout).toBe("kept\n");
  });

  test("an interactive shell does not see its foreground job stop", async ({ expect }) => {
    const sandbox = await api.create();
    const shell = await sandbox.start("exec bash --norc", { pty: true, stdin: "sh -c 'touch ready; sleep 300'\n" });
    await sandbox.exec("until [ -e ready ]; do sleep 0.01; done");
    for (let round = 0; round < 10; round++)
      for (const step of ["pause", "resume"]) await api.ok("POST", `${sandbox.path}/${step}`);
    expect((await api.ok("GET", shell)).stdout).not.toContain("Stopped");
    await sandbox.delete();
  });

  test("what the workload stopped itself stays stopped, and a shell sees none of its jobs stop", async ({ expect }) => {
    const sandbox = await api.create();
    const script =
      "set -m; sleep 300 & kill -STOP $!; held=$!; touch ready; sleep 2; echo $?; cut -d' ' -f3 /proc/$held/stat";
    const exec = await sandbox.start(script);
    await sandbox.exec("until [ -e ready ]; do sleep 0.01; done");
    await api.ok("POST", `${sandbox.path}/pause`);
    await api.ok("POST", `${sandbox.path}/resume`);
    expect((await api.ok("GET", `${exec}?wait=true`)).stdout).toBe("0\nT\n");
  });
});
