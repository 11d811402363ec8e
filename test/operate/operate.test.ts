import { execFile } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { Sandplane } from "../../client/sdk/index.ts";
import { apiClient } from "../support/api.ts";
import { PACKAGE } from "../support/runner.ts";
import { type Stack, startStack } from "../support/stack.ts";

const CRASH = `process.on("SIGUSR2",()=>JSON.parse(process.env.HIDDEN))`;
const ENV = {
  SANDPLANE__RUNNER__BACKEND: "bubblewrap",
  SANDPLANE__LOG__LEVEL: "debug",
  SANDPLANE__METRICS__PORT: "0",
  HIDDEN: "hunter2",
  NODE_OPTIONS: `--import=data:text/javascript,${encodeURIComponent(CRASH)}`,
};

let stack: Stack;
let plane: Sandplane;
let sandbox: Awaited<ReturnType<Stack["api"]["create"]>>;
let id: string;

beforeAll(async () => {
  stack = await startStack({ runner: { env: ENV }, main: join(import.meta.dirname, "logging-worker.ts") });
  plane = new Sandplane({ url: stack.url, token: stack.adminToken, retryMs: 0 });
  id = stack.runner.id;
  sandbox = await stack.api.create({ env: { HIDDEN: "env-value" } });
});
afterAll(() => stack?.stop());

const eventually = <T>(check: () => T) => vi.waitFor(check, { timeout: 15_000, interval: 50 });
const identityFile = () => join(stack.runner.base, "identity.json");
const identity = () => JSON.parse(readFileSync(identityFile(), "utf8"));
const runnerLines = () =>
  stack.runner.log
    .split("\n")
    .slice(0, -1)
    .map((line) => JSON.parse(line));
const planeLines = async (query = "") =>
  ((await (await fetch(`${stack.url}/test/log${query}`)).json()) as string[]).map((line) => JSON.parse(line));
/** A good credential gets as far as the check of the protocol's version. */
const works = async (credential: string) =>
  (await apiClient(stack.url, credential).send("GET", "/v1/runners/connect")).status === 409;

function cli(...args: string[]) {
  const env = { SANDPLANE_URL: stack.url, SANDPLANE_TOKEN: stack.adminToken };
  const done = Promise.withResolvers<{ code: unknown; stdout: string; stderr: string }>();
  const child = execFile(
    process.execPath,
    [join(PACKAGE, "bin/sandplane.js"), ...args],
    { env },
    (error, stdout, stderr) => done.resolve({ code: error?.code ?? 0, stdout, stderr }),
  );
  return Object.assign(done.promise, { child });
}

describe("logs", () => {
  test("one id leads from the Worker through the hub to the runner, and nothing of the command is logged", async () => {
    const body = JSON.stringify({ command: "echo private-command $HIDDEN", env: { MORE: "env-value" } });
    const answer = await stack.api.raw("POST", `${sandbox.path}/execs`, { body });
    expect((await answer.json()).stdout).toBe("private-command env-value\n");
    const requestId = answer.headers.get("x-request-id");
    expect((await planeLines()).filter((line) => line.requestId === requestId)).toMatchObject([
      { source: "hub", call: "exec.start", runnerId: id },
      { source: "worker", route: "/v1/sandboxes/:id/execs", status: 200, tenantId: "default" },
    ]);
    await eventually(() =>
      expect(runnerLines()).toContainEqual(
        expect.objectContaining({ requestId, call: "exec.start", sandboxId: sandbox.id }),
      ),
    );
    expect(JSON.stringify(await planeLines()) + stack.runner.log).not.toMatch(
      /private-command|env-value|sp[jr]?_[0-9a-f]/,
    );
  });

  test("a stream carries the id too", async () => {
    const headers = { "x-request-id": "my-own-stream" };
    await (await stack.api.raw("GET", `${await sandbox.start("echo hi")}/events`, { headers })).text();
    await eventually(() =>
      expect(runnerLines()).toContainEqual(expect.objectContaining({ requestId: "my-own-stream", call: "exec.read" })),
    );
  });

  test("every door answers with an id, which is the client's only if that is well-formed", async () => {
    const idFor = async (path: string, given: string) =>
      (await fetch(stack.url + path, { headers: { "x-request-id": given } })).headers.get("x-request-id");
    for (const path of ["/v1/sandboxes", "/v2/sandboxes", "/mcp", "/openapi.json", "/nowhere"])
      expect(await idFor(path, "my-own-id-1"), path).toBe("my-own-id-1");
    for (const bad of ["short", 'with "quotes" in', "x".repeat(65), stack.token])
      expect(await idFor("/v1/sandboxes", bad)).toMatch(/^rq\w{23}$/);
  });

  test("by default only the server's failures are logged, and the CLI names the request", async () => {
    const before = (await planeLines("?level=")).length;
    await sandbox.exec("true");
    await stack.api.send("GET", "/v1/sandboxes/none");
    const { stderr } = await cli("run", "--runner-label", "no=such", "--", "true");
    const lines = (await planeLines("?level=debug")).slice(before);
    expect(new Set(lines.map(({ level, code }) => `${level} ${code}`))).toEqual(new Set(["50 no_runner"]));
    expect(stderr).toContain(`[request ${lines.at(-1).requestId}]`);
  });
});

describe("metrics", () => {
  const scrape = async (api: Stack["api"]) => (await api.raw("GET", "/v1/metrics")).text();

  test("the control plane shows an admin everything, and a tenant only its own", async () => {
    const stopped = await stack.api.create();
    await stack.api.ok("POST", `${stopped.path}/stop`);
    const other = await stack.addTenant();
    const all = await scrape(stack.admin);
    expect(all).toContain('sandplane_runners{state="online"} 1\n');
    expect(all).toContain(`sandplane_runner_used_sandboxes{runner="${id}",name="runner-0"} 2\n`);
    for (const state of ["running", "stopped"])
      expect(all).toContain(`sandplane_sandboxes{tenant="default",name="default",state="${state}"} 1\n`);
    expect(all).toContain(other.tenantId);
    const own = await scrape(other);
    expect(own).toContain(`sandplane_tenant_used_sandboxes{tenant="${other.tenantId}"`);
    expect(own).not.toMatch(new RegExp(`default|${id}`));
    expect((await fetch(`${stack.url}/v1/metrics`)).status).toBe(401);
    await stopped.delete();
  });

  test("the daemon counts execs by their end, on loopback", async () => {
    await sandbox.exec("sleep 5", { timeoutMs: 50 });
    const { host, port } = runnerLines().findLast(({ msg }) => msg === "serving metrics");
    expect(host).toBe("127.0.0.1");
    const text = await (await fetch(`http://${host}:${port}/metrics`)).text();
    expect(text).toContain('sandplane_daemon_execs_total{end="timed_out"} 1\n');
    expect(text).toContain("sandplane_daemon_connected 1\n");
    expect(text).toMatch(/launch_duration_seconds_count\{outcome="ok"\} [1-9]/);
    expect(text).toMatch(/spool_bytes \d/);
  });
});

describe("a runner's credential", () => {
  test("is rotated under a running exec, also by requests that overlap", async () => {
    const exec = await sandbox.start("cat", { openStdin: true });
    const { credential: old } = identity();
    const { connectedAt } = await plane.runners.get(id);
    const both = [plane.runners.rotate(id), plane.runners.rotate(id)];
    await Promise.allSettled(both);
    const rotated = await Promise.any(both);
    expect(rotated).toMatchObject({ state: "online", connectedAt, rotatedAt: expect.any(String) });
    expect(await works(old)).toBe(false);
    await eventually(async () => expect(await works(identity().credential)).toBe(true));
    await stack.api.ok("POST", `${exec}/stdin?close=true`, Buffer.from("still here"));
    expect(await stack.api.ok("GET", `${exec}?wait=true`)).toMatchObject({ stdout: "still here" });
  });

  test("survives a crash in mid-rotation, which the daemon logs in one line", async () => {
    const { credential: old } = identity();
    await plane.runners.rotate(id);
    const closed = once(stack.runner.process, "close");
    stack.runner.process.kill("SIGUSR2");
    expect(await closed).toEqual([1, null]);
    expect(runnerLines().at(-1)).toMatchObject({ level: 60, msg: "the runner crashed", type: "SyntaxError" });
    expect(stack.runner.log).not.toContain("hunter2");
    // The file as it is after the record has changed, and before the runner has heard so.
    const { credential: next, ...rest } = identity();
    writeFileSync(identityFile(), JSON.stringify({ ...rest, credential: old, next }));
    await stack.runner.start();
    expect(identity()).toEqual({ ...rest, credential: next });
  });

  test("is revoked at once, and a new join token brings back the same runner and files", async () => {
    await sandbox.exec("echo kept > file");
    const { credential: old } = identity();
    const from = stack.runner.log.length;
    const { token: replaced, state } = await plane.runners.revoke(id);
    expect(state).toBe("revoked");
    await eventually(() => expect(stack.runner.log.slice(from)).toContain("start it with its new join token"));
    expect(await works(old)).toBe(false);
    expect((await sandbox.get()).state).toBe("running");
    await expect(plane.runners.rotate(id)).rejects.toThrow("only an online runner");

    const token = (await cli("runners", "revoke", id)).stdout.trim();
    const joinWith = (secret: string, body: object) =>
      apiClient(stack.url, secret).send("POST", "/v1/runners/join", body);
    const credential = `spr_${"1".repeat(48)}`;
    expect((await joinWith(replaced, { id, credential })).status).toBe(401);
    expect((await joinWith(token, { id, credential: old })).status).toBe(401);
    expect((await joinWith(token, { credential })).body.error.message).toContain("its own base folder");

    await stack.runner.kill("SIGTERM");
    await stack.runner.start(token);
    expect((await sandbox.exec("cat file")).stdout).toBe("kept\n");
    expect(await works(old)).toBe(false);
    expect(Object.keys(identity()).sort()).toEqual(["credential", "id", "url"]);
  });
});

describe("draining", () => {
  test("a tenant cannot manage a shared runner", async () => {
    const tenant = await stack.addTenant();
    const { token } = await stack.admin.ok("POST", "/v1/tokens", {
      name: "m",
      tenantId: tenant.tenantId,
      scopes: ["manage"],
    });
    for (const action of ["drain", "undrain", "rotate", "revoke"])
      expect((await apiClient(stack.url, token).send("POST", `/v1/runners/${id}/${action}`)).status).toBe(403);
  });

  test("a draining runner serves what it has, takes nothing new, and can be undrained", async () => {
    expect(await plane.runners.drain(id)).toMatchObject({ draining: true, used: { sandboxes: 1 } });
    const refusal = async (path: string) => (await stack.api.send("POST", path, {})).body.error.message;
    expect(await refusal("/v1/sandboxes")).toContain("every matching runner is draining");
    expect(await refusal(`${sandbox.path}/fork`)).toContain("the fork's source is draining");
    await stack.api.ok("POST", `${sandbox.path}/stop`);
    expect((await sandbox.exec("cat file")).stdout).toBe("kept\n");
    await plane.runners.undrain(id);
    await (await stack.api.create()).delete();
  });

  test("`drain --wait` ends with the last sandbox", async () => {
    const waiting = cli("runners", "drain", "--wait", id);
    expect(`${await once(waiting.child.stderr, "data")}`).toContain("stopped ones included: 1");
    await sandbox.delete();
    expect(await waiting).toMatchObject({ code: 0, stdout: "0\n" });
  });

  test("all of it is audited, joins too", () =>
    eventually(async () => {
      const { items } = await stack.admin.ok("GET", "/v1/audit?limit=200");
      const done = items.filter(({ target, outcome }) => target === id && outcome === "ok").map(({ action }) => action);
      expect(done).toEqual(
        expect.arrayContaining(["drain", "undrain", "rotate", "revoke"].map((verb) => `runner.${verb}`)),
      );
      expect(done.filter((action) => action === "runner.join")).toHaveLength(2);
    }));
});
