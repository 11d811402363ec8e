import { spawnSync } from "node:child_process";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, it } from "vitest";
import { until } from "../runner/observe.ts";
import { containersOf } from "../support/containers.ts";
import { startEngine, type TestEngine } from "../support/engines.ts";
import { stateOf, useStack } from "../support/fixture.ts";
import { inspectAll } from "./engine/containers.ts";
import { NEEDS_ROOT } from "./engine/suite.ts";

describe(NEEDS_ROOT ? `engines (skipped: ${NEEDS_ROOT})` : "engines", { skip: Boolean(NEEDS_ROOT) }, () => {
  const stack = useStack();
  let docker: TestEngine;
  let podman: TestEngine;
  beforeAll(async () => {
    // Only root may use these.
    docker = await startEngine("docker", { uid: 0 });
    podman = await startEngine("podman", { uid: 0 });
  });
  afterAll(() => Promise.all([docker?.stop(), podman?.stop()]));

  /** A runner with a tenant of its own. */
  async function runnerOn(engine: TestEngine, env = {}) {
    const api = await stack.addTenant();
    const runner = await stack.addRunner({ env: { ...engine.env, ...env }, register: { tenantId: api.tenantId } });
    return { api, runner };
  }

  describe("a probe that fails says why, and what to do, on its first line", { concurrent: true }, () => {
    async function firstLine(env, ordinary = false) {
      const failure = await stack.addRunner({ ordinary, env: { ...docker.env, ...env } }).catch((error) => error);
      return /^sandplane: \w+: (.*)/m.exec(failure.message)?.[1];
    }
    const at = (name: string) => ({ SANDPLANE__ENGINE__SOCKET: join(stack.folder, name) });

    it("when the engine is not installed", async ({ expect }) => {
      expect(await firstLine({ ...at("none.sock"), PATH: stack.folder })).toMatch(
        /^docker is not installed.*: install it/,
      );
    });

    it("when the engine has stopped", async ({ expect }) => {
      const leaveSocket = "import socket, sys; socket.socket(socket.AF_UNIX).bind(sys.argv[1])";
      spawnSync("python3", ["-c", leaveSocket, join(stack.folder, "stale.sock")]);
      expect(await firstLine(at("stale.sock"))).toMatch(/^docker is not running at .*systemctl start docker/);
    });

    it("when the runner's user has no permission", async ({ expect }) => {
      expect(await firstLine({}, true)).toMatch(/^no permission to use .*add the runner's user to the group/);
    });

    it("when Docker does not know the runtime", async ({ expect }) => {
      const line = await firstLine({ SANDPLANE__ENGINE__RUNTIME: "runsc" });
      expect(line).toMatch(/^engine.runtime is runsc, which docker does not know: add it .*daemon.json.*runc/);
    });

    it("when Podman would ignore the runtime", async ({ expect }) => {
      const line = await firstLine({ ...podman.env, SANDPLANE__ENGINE__RUNTIME: "runsc" });
      expect(line).toMatch(/^engine.runtime is runsc, but podman runs containers with runc: set .*containers.conf/);
    });

    it("when Docker's socket is Podman's", async ({ expect }) => {
      const line = await firstLine({ SANDPLANE__ENGINE__SOCKET: podman.socket });
      expect(line).toMatch(/is podman's socket: use the podman backend/);
    });
  });

  describe("a runner", { concurrent: true }, () => {
    it("cleans up only its own containers when it restarts", async ({ expect }) => {
      const [one, other] = await Promise.all([runnerOn(docker), runnerOn(docker)]);
      const [kept, theirs] = await Promise.all([one.api.create(), other.api.create()]);
      for (const box of [kept, theirs]) await box.exec("echo running >/tmp/note");
      const ofRunner = ({ runner }) => containersOf(docker.socket, runner.id);
      for (const each of [one, other]) await until(async () => (await ofRunner(each)).length === 2);
      const [before, others] = [await ofRunner(one), await ofRunner(other)];

      await one.runner.kill();
      // With its folder gone, only its labels say whose the pooled container is.
      rmSync(one.runner.slots.toSorted((a, b) => a.id.localeCompare(b.id)).at(-1).path, { recursive: true });
      await one.runner.start();
      expect((await ofRunner(one)).filter((id) => before.includes(id))).toHaveLength(1);
      expect(await ofRunner(other)).toEqual(others);
      for (const box of [kept, theirs]) expect((await box.exec("cat /tmp/note")).stdout).toBe("running\n");
    });

    it("leaves cpu to the watchdog with engine.cpuLimit off, and says so", async ({ expect }) => {
      const { api, runner } = await runnerOn(docker, { SANDPLANE__ENGINE__CPU_LIMIT: "false" });
      const box = await api.create({ limits: { cpus: 0.1 } });
      expect((await box.get()).enforcement).toMatchObject({ cpus: "watchdog", memoryMb: "kernel", pids: "kernel" });
      expect(runner.log).toContain("engine.cpuLimit is off");
      for (const { HostConfig } of await inspectAll(docker.socket, runner.id)) expect(HostConfig.CpuQuota).toBe(0);
      const { stderr } = await box.exec("TIMEFORMAT=%P; time timeout 2 sh -c 'while :; do :; done'");
      expect(Number(stderr)).toBeLessThan(25);
    });

    it("stops its sandboxes when the engine goes, and keeps their files", async ({ expect, onTestFinished }) => {
      const engine = await startEngine("docker");
      onTestFinished(engine.stop);
      const { api, runner } = await runnerOn(engine);
      const box = await api.create();
      await box.exec("touch file");
      await engine.stop();
      await expect.poll(() => stateOf(box)).toBe("stopped");
      expect(runner.slots.some((slot) => !slot.empty)).toBe(true);
      expect((await api.send("POST", `${box.path}/execs`, { command: "true" })).body.error.message).toMatch(
        /cannot reach the engine/,
      );
    });
  });
});
