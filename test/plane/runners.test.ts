import { describe, test } from "vitest";
import { newSecret } from "../../protocol/ids.ts";
import { CLOSE_REMOVED, PROTOCOL_VERSION } from "../../protocol/link.ts";
import { apiClient } from "../support/api.ts";
import { atOnce, NOTHING_USED, refusal, stateOf, tally, usedBy, useStack } from "../support/fixture.ts";
import { probeOf } from "../support/probe.ts";
import { execReport, joinStandIn, tenantWithStandIn } from "../support/stand-in.ts";

const stack = useStack();
const probe = probeOf(stack);
const UNAUTHORIZED = refusal(401, "unauthorized");
const register = () => stack.admin.ok("POST", "/v1/runners", { name: "new" });
const join = (token, credential = newSecret("spr")) =>
  apiClient(stack.url, token).send("POST", "/v1/runners/join", { credential });
const connect = (secret, protocol = PROTOCOL_VERSION) =>
  apiClient(stack.url, secret).send("GET", `/v1/runners/connect?protocol=${protocol}`);

describe.concurrent("joining", () => {
  test("a join token binds to one credential, which may repeat its request", async ({ expect }) => {
    const { id, token, state } = await register();
    expect(state).toBe("pending");
    const credentials = await atOnce(6, () => newSecret("spr"));
    const answers = await Promise.all(credentials.map((credential) => join(token, credential)));
    expect(tally(answers)).toEqual({ 200: 1, 401: 5 });
    const winner = credentials[answers.findIndex(({ status }) => status === 200)];
    expect(await join(token, winner)).toEqual({ status: 200, body: { id } });
    const row = JSON.stringify(await probe.sql("SELECT * FROM runners WHERE id = ?", id));
    for (const secret of [token, winner]) expect(row).not.toContain(secret);
  });

  test("a join token is no good once it is old, or its runner is removed", async ({ expect }) => {
    const [old, removed] = await atOnce(2, register);
    await probe.sql("UPDATE runners SET created_at = 1 WHERE id = ?", old.id);
    await stack.admin.ok("DELETE", `/v1/runners/${removed.id}`);
    expect([await join(old.token), await join(removed.token)]).toMatchObject([UNAUTHORIZED, UNAUTHORIZED]);
  });

  test("another runner's credential is refused, and the join token is not spent", async ({ expect }) => {
    const [{ credential }, { token }] = [await joinStandIn(stack), await register()];
    expect(await join(token, credential)).toMatchObject(UNAUTHORIZED);
    expect((await join(token)).status).toBe(200);
  });

  test("each kind of secret opens only its own door", async ({ expect }) => {
    const [{ credential }, { token }] = [await joinStandIn(stack), await register()];
    const list = (secret) => apiClient(stack.url, secret).send("GET", "/v1/runners");
    const attempts = [list(credential), list(token), connect(token), connect(stack.adminToken), join(stack.adminToken)];
    expect(await Promise.all(attempts)).toMatchObject(attempts.map(() => UNAUTHORIZED));
  });

  test.for([
    ["runner", PROTOCOL_VERSION - 1],
    ["control plane", PROTOCOL_VERSION + 1],
  ])("a protocol mismatch says to upgrade the %s", async ([side, version], { expect }) => {
    const message = expect.stringContaining(`upgrade the ${side}`);
    const { credential } = await joinStandIn(stack);
    expect(await connect(credential, version)).toMatchObject(refusal(409, "protocol_mismatch", { message }));
  });
});

describe.concurrent("reports", () => {
  test("a runner can report only on its own sandboxes", async ({ expect }) => {
    const [{ api }, { runner: other }] = await atOnce(2, () => tenantWithStandIn(stack));
    const sandbox = await api.create();
    for (const state of ["stopped", "deleted"]) {
      const claim = { id: sandbox.id, generation: 9, state };
      const unknown = state === "deleted" ? [] : [{ id: sandbox.id, generation: 9, action: "unknown" }];
      expect(await other.report({ sandboxes: [claim], execs: [execReport(sandbox.id, "forged")] })).toEqual(unknown);
      other.sandboxes.set(sandbox.id, claim);
      expect(await other.connect()).toEqual(unknown);
    }
    expect(await stateOf(sandbox)).toBe("running");
    expect((await api.ok("GET", `${sandbox.path}/execs`)).items).toEqual([]);
  });

  test("late news undoes neither a later run nor an exec's end", async ({ expect }) => {
    const { api, runner } = await tenantWithStandIn(stack);
    const sandbox = await api.create();
    await api.ok("POST", `${sandbox.path}/stop`);
    await sandbox.exec("true");
    await runner.report({ execs: [execReport(sandbox.id, "one")] });
    await runner.report({
      sandboxes: [{ id: sandbox.id, generation: 1, state: "stopped" }],
      execs: [execReport(sandbox.id, "one", { end: null })],
    });
    expect(await stateOf(sandbox)).toBe("running");
    expect((await api.ok("GET", `${sandbox.path}/execs`)).items).toMatchObject([{ end: { exitCode: 0 } }]);
  });

  test("a malformed report is refused, and the link goes on", async ({ expect }) => {
    const { api, runner } = await tenantWithStandIn(stack);
    const sandbox = await api.create();
    const noCode = execReport(sandbox.id, "one", { end: { reason: "exited" } });
    await expect(runner.report({ execs: [noCode] })).rejects.toMatchObject({ code: "invalid" });
    expect((await sandbox.exec("true")).end.exitCode).toBe(0);
  });

  test("a hello fails a sandbox that the runner no longer has, and its exec is lost", async ({ expect }) => {
    const { api, runner } = await tenantWithStandIn(stack);
    const [gone, kept] = [await api.create(), await api.create()];
    await runner.report({ execs: [execReport(gone.id, "one", { end: null })] });
    runner.sandboxes.delete(gone.id);
    expect(await runner.connect()).toEqual([]);
    expect([await stateOf(gone), await stateOf(kept)]).toEqual(["failed", "running"]);
    expect((await api.ok("GET", `${gone.path}/execs/one`)).end.reason).toBe("lost");
  });

  test("a sandbox still starts after a power cut made its runner forget the last start", async ({ expect }) => {
    const { api, runner } = await tenantWithStandIn(stack);
    const sandbox = await api.create();
    await api.ok("POST", `${sandbox.path}/stop`);
    await sandbox.exec("true");
    runner.sandboxes.set(sandbox.id, { id: sandbox.id, generation: 1, state: "stopped" });
    await runner.connect();
    expect(await stateOf(sandbox)).toBe("stopped");
    expect((await sandbox.exec("true")).end.exitCode).toBe(0);
  });

  test("a hello with thousands of sandboxes is taken in", async ({ expect }) => {
    const { runner } = await tenantWithStandIn(stack);
    for (let index = 0; index < 5000; index++) {
      runner.sandboxes.set(index, { id: `sb${index}`, generation: 1, state: "stopped" });
    }
    expect(await runner.connect()).toHaveLength(5000);
  });
});

describe.concurrent("removing a runner", () => {
  test("fails its sandboxes, frees their quota, and shuts it out", async ({ expect }) => {
    const { api, runner } = await tenantWithStandIn(stack);
    const sandbox = await api.create();
    for (const _ of [1, 2]) await stack.admin.ok("DELETE", `/v1/runners/${runner.id}`);
    expect(await runner.closed).toBe(CLOSE_REMOVED);
    expect(await connect(runner.credential)).toMatchObject(refusal(403, "forbidden"));
    expect(await sandbox.get()).toMatchObject({ state: "failed", reason: "its runner was removed" });
    expect(await usedBy(api)).toEqual(NOTHING_USED);
    expect((await api.ok("GET", "/v1/runners")).items.map(({ id }) => id)).not.toContain(runner.id);
    expect(runner.callsOf("sandbox.delete")).toEqual([]);
    expect((await api.send("DELETE", sandbox.path)).status).toBe(204);
  });

  test("shuts out one that has connected and not said hello yet", async ({ expect }) => {
    const runner = await joinStandIn(stack);
    await runner.dial();
    await stack.admin.ok("DELETE", `/v1/runners/${runner.id}`);
    await expect(runner.hello()).rejects.toMatchObject({ code: "disconnected" });
    expect(await runner.closed).toBe(CLOSE_REMOVED);
  });

  test("reaches its hub by the alarm, if the call to the hub was lost", async ({ expect }) => {
    const { runner } = await tenantWithStandIn(stack);
    await probe.sql("UPDATE runners SET state = 'removed' WHERE id = ?", runner.id);
    expect(await probe.ringAlarm(runner.id)).toBe(false);
    expect(await runner.closed).toBe(CLOSE_REMOVED);
  });
});
