import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { startCli } from "../clients/cli.ts";
import { refusal, useStack } from "../support/fixture.ts";

const stack = useStack();
const BWRAP_HIDDEN = 'mount --bind /bin/false "$(command -v bwrap)" && exec "$@"';
const NOTHING_WORKS = {
  wrapper: ["unshare", "--user", "--map-current-user", "--keep-caps", "--mount", "sh", "-c", BWRAP_HIDDEN, "sh"],
  env: { SANDPLANE__ENGINE__SOCKET: "/nonexistent/engine.sock", PATH: "/usr/bin:/bin" },
};

async function runnerWith({ env = {}, ...options }) {
  const api = await stack.addTenant();
  const runner = await stack.addRunner({ ...options, env, register: { tenantId: api.tenantId } });
  onTestFinished(() => runner.destroy());
  return { api, runner, env };
}

const failing = (env) => runnerWith({ ...NOTHING_WORKS, env: { ...NOTHING_WORKS.env, ...env } });

test("where no isolation works, a runner does not start, and lists the backends in the order tried", async () => {
  await expect(failing({})).rejects.toThrow(/sandplane: bubblewrap: .*docker: .*podman: .*nsjail: /s);
});

test("a named backend never falls back", async () => {
  const env = { SANDPLANE__RUNNER__BACKEND: "docker", SANDPLANE__RUNNER__HOST_FALLBACK: "true" };
  await expect(failing(env)).rejects.toThrow(/sandplane: docker: /);
});

test("with the operator's and the caller's consent it falls back to the host, and says why", async () => {
  const { api } = await failing({ SANDPLANE__RUNNER__HOST_FALLBACK: "true" });
  expect(await api.send("POST", "/v1/sandboxes")).toMatchObject(refusal(503, "no_runner"));
  const sandbox = await api.create({ isolation: "host", network: "on" });
  const told = { isolation: "host", fallbackReason: expect.stringMatching(/bubblewrap: .*; docker: .*; podman: /) };
  expect(await sandbox.get()).toMatchObject(told);
});

test("a sandbox that was isolated never runs on the host after its runner changes, and keeps its files", async () => {
  const { api, runner, env } = await runnerWith({ env: { SANDPLANE__POOL__SIZE: "0" } });
  const sandbox = await api.create();
  await sandbox.exec("echo kept >file");
  const [slot] = runner.slots;
  const restartAs = async (backend) => {
    await runner.kill("SIGTERM");
    env.SANDPLANE__RUNNER__BACKEND = backend;
    await runner.start();
  };
  await restartAs("host");
  await expect.poll(() => runner.processesOf(slot)).toEqual([]);
  await expect(sandbox.exec("true")).rejects.toThrow("needs bubblewrap isolation");
  await restartAs("bubblewrap");
  expect((await sandbox.exec("cat file")).stdout).toBe("kept\n");
});

test("doctor tries each backend beside a running daemon, gives the fixes, and leaves nothing", async () => {
  const { api, runner } = await runnerWith({});
  const sandbox = await api.create();
  const withNode = { ...NOTHING_WORKS.env, PATH: `${join(process.execPath, "..")}:/usr/bin:/bin` };
  const { code, stdout } = await startCli(["doctor", "--base", runner.base, "--json"], withNode).done;
  expect(code).toBe(0);
  expect(JSON.parse(stdout)).toMatchObject({
    chosen: "bubblewrap",
    image: { name: "system", problem: null },
    backends: [
      { backend: "bubblewrap", works: true, enforcement: { memoryMb: expect.any(String) } },
      { backend: "docker", works: false, problem: expect.stringContaining("/nonexistent/engine.sock") },
      { backend: "podman", works: false },
      { backend: "nsjail", works: false, problem: expect.stringContaining("not installed") },
    ],
  });
  const absent = { ...withNode, SANDPLANE__IMAGES__DEFAULT: "127.0.0.1:1/absent" };
  const second = await startCli(["doctor", "--base", runner.base], absent).done;
  expect(second).toMatchObject({ code: 1, stdout: expect.stringMatching(/absent: absent\n.*cannot start/s) });
  expect(readdirSync(runner.base).filter((name) => name.startsWith("doctor"))).toEqual([]);
  expect((await sandbox.exec("echo ok")).stdout).toBe("ok\n");
});

test("health follows the runner", async () => {
  const { runner } = await runnerWith({});
  const health = async () => (await startCli(["health", "--base", runner.base], {}).done).code;
  expect(await health()).toBe(0);
  await runner.kill("SIGTERM");
  expect(await health()).toBe(1);
});
