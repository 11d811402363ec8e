import { describe, test, vi } from "vitest";
import { LIMITS } from "../../protocol/limits.ts";
import { NOTHING_USED, refusal, stateOf, usedBy, useStack } from "../support/fixture.ts";
import { addStandIn, never, tenantWithStandIn } from "../support/stand-in.ts";

vi.setConfig({ maxConcurrency: 20 });
const stack = useStack();
const SLACK_MS = 10_000;
const mute = { methods: { "sandbox.start": never } };

describe.concurrent("deadlines", () => {
  test("a create that is never answered fails by its deadline, and frees its slot, name and key", async ({
    expect,
  }) => {
    const { api, runner } = await tenantWithStandIn(stack, { quota: { sandboxes: 1 }, ...mute });
    const create = () => api.send("POST", "/v1/sandboxes", { name: "only" }, { "idempotency-key": "key" });
    const since = Date.now();
    const answer = await create();
    expect(Date.now() - since).toBeLessThan(LIMITS.startMs + SLACK_MS);
    expect(answer).toMatchObject(refusal(503, "runner_offline"));
    const failed = api.handle(answer.body.error.sandboxId);
    expect(await stateOf(failed)).toBe("failed");
    await expect.poll(() => runner.callsOf("sandbox.delete")).toMatchObject([{ params: { id: failed.id } }]);

    delete runner.methods["sandbox.start"];
    expect((await create()).status).toBe(201);
  });

  test("a create that nobody waits for fails by the same deadline", async ({ expect }) => {
    const { api } = await tenantWithStandIn(stack, mute);
    const sandbox = await api.create({ wait: false });
    await expect.poll(() => stateOf(sandbox), { timeout: LIMITS.startMs + SLACK_MS, interval: 500 }).toBe("failed");
    expect(await usedBy(api)).toEqual(NOTHING_USED);
  });

  test("a restart that is never answered goes back to stopped, and nothing is removed", async ({ expect }) => {
    const { api, runner } = await tenantWithStandIn(stack);
    const sandbox = await api.create();
    await api.ok("POST", `${sandbox.path}/stop`);
    runner.methods["sandbox.start"] = never;
    await expect(sandbox.exec("true")).rejects.toThrow("runner_offline");
    expect(await usedBy(api)).toEqual({ ...NOTHING_USED, sandboxes: 1 });

    delete runner.methods["sandbox.start"];
    expect((await sandbox.exec("true")).end.exitCode).toBe(0);
    expect(runner.callsOf("sandbox.delete")).toEqual([]);
  });

  test("a create moves on from a runner that vanishes, which removes its copy when it returns", async ({ expect }) => {
    const { api, runner: first } = await tenantWithStandIn(stack, mute);
    const created = api.create();
    await expect.poll(() => first.callsOf("sandbox.start")).toHaveLength(1);
    first.usual["sandbox.start"](first.calls[0].params);
    await first.drop();
    const second = await addStandIn(stack, { tenantId: api.tenantId });
    const sandbox = await created;

    expect(await first.connect()).toEqual([{ id: sandbox.id, generation: 1, action: "delete" }]);
    await first.report({ sandboxes: [{ id: sandbox.id, generation: 1, state: "deleted" }] });
    expect(await sandbox.get()).toMatchObject({ state: "running", runnerId: second.id });
  });

  test("a runner that pings but answers no call gives a typed error", async ({ expect }) => {
    const { api } = await tenantWithStandIn(stack, {
      methods: { "exec.start": never, "exec.read": never, "sandbox.stop": never },
    });
    const { path } = await api.create();
    const answers = await Promise.all([
      api.send("POST", `${path}/execs`, { id: "hung", command: "true" }),
      api.send("POST", `${path}/execs`, { id: "hung", command: "true", stdin: "x".repeat(20_000) }),
      api.send("GET", `${path}/execs/hung/events`),
      api.send("POST", `${path}/stop`),
    ]);
    const unknown = refusal(503, "runner_offline", { execId: "hung" });
    expect(answers).toMatchObject([unknown, unknown, unknown, refusal(503, "runner_offline")]);
  });

  test("a delete does not wait long for a runner that never confirms it", async ({ expect }) => {
    const { api } = await tenantWithStandIn(stack, { methods: { "sandbox.delete": never } });
    const sandbox = await api.create();
    const since = Date.now();
    await sandbox.delete();
    expect(Date.now() - since).toBeLessThan(LIMITS.silenceMs + SLACK_MS);
    expect(await usedBy(api)).toEqual(NOTHING_USED);
  });

  test("a runner that is gone for good takes no more sandboxes", async ({ expect }) => {
    const { api, runner } = await tenantWithStandIn(stack);
    await runner.drop();
    expect(await api.send("POST", "/v1/sandboxes")).toMatchObject(refusal(503, "runner_offline"));
    expect(await api.send("POST", "/v1/sandboxes")).toMatchObject(refusal(503, "no_runner"));
  });
});
