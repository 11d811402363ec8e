import { describe, expect, test } from "vitest";
import { apiClient } from "../support/api.ts";
import { atOnce, NOTHING_USED, refusal, tally, usedBy, useStack } from "../support/fixture.ts";
import { addStandIn, decline, joinStandIn, tenantWithStandIn } from "../support/stand-in.ts";

const stack = useStack();
const place = async (api, settings) => (await api.ok("POST", "/v1/sandboxes", settings)).runnerId;
const noRunner = (text) => refusal(503, "no_runner", { message: expect.stringContaining(text) });

describe.concurrent("placement", () => {
  test("a runner must have every label that is asked for", async ({ expect }) => {
    const { api } = await tenantWithStandIn(stack, { labels: { zone: "a" } });
    const gpu = await addStandIn(stack, { tenantId: api.tenantId, labels: { zone: "a", gpu: "yes" } });
    expect(await atOnce(3, () => place(api, { runnerLabels: { gpu: "yes", zone: "a" } }))).toEqual(
      Array(3).fill(gpu.id),
    );
    const answer = await api.send("POST", "/v1/sandboxes", { runnerLabels: { gpu: "yes", zone: "b" } });
    expect(answer).toMatchObject(noRunner("runnerLabels"));
  });

  test("sandboxes spread over runners by free capacity, until all are full", async ({ expect }) => {
    const api = await stack.addTenant();
    const runners = [];
    for (const cpus of [2, 4, 6]) runners.push(await addStandIn(stack, { tenantId: api.tenantId, capacity: { cpus } }));
    const counts = () => runners.map(({ sandboxes }) => sandboxes.size);
    await atOnce(6, () => api.create());
    expect(counts()).toEqual([1, 2, 3]);
    expect(tally(await atOnce(8, () => api.send("POST", "/v1/sandboxes")))).toEqual({ 201: 6, 503: 2 });
    expect(counts()).toEqual([2, 4, 6]);
  });

  test("a runner that declines is passed over, for every request that waits on the sandbox", async ({ expect }) => {
    const asked = Promise.withResolvers();
    const methods = { "sandbox.start": () => asked.promise.then(decline) };
    const { api, runner: declining } = await tenantWithStandIn(stack, { methods });
    const placed = atOnce(4, () => place(api, { name: "shared" }));
    await expect.poll(() => declining.calls).toHaveLength(4);
    const willing = await addStandIn(stack, { tenantId: api.tenantId });
    asked.resolve();
    expect(await placed).toEqual(Array(4).fill(willing.id));
    expect((await api.ok("GET", `/v1/runners/${declining.id}`)).used).toEqual(NOTHING_USED);
    expect((await api.ok("GET", `/v1/runners/${willing.id}`)).used.sandboxes).toBe(1);
  });

  test("when every runner declines, each is asked once and the caller hears why", async ({ expect }) => {
    const methods = { "sandbox.start": decline };
    const { api, runner } = await tenantWithStandIn(stack, { methods });
    const other = await addStandIn(stack, { tenantId: api.tenantId, methods });
    expect(await api.send("POST", "/v1/sandboxes")).toMatchObject(noRunner("short of memory"));
    expect([runner, other].map((each) => each.callsOf("sandbox.start").length)).toEqual([1, 1]);
    expect(await usedBy(api)).toEqual(NOTHING_USED);
  });

  test("a sandbox that has files never moves", async ({ expect }) => {
    const { api, runner } = await tenantWithStandIn(stack);
    const sandbox = await api.create();
    await api.ok("POST", `${sandbox.path}/stop`);
    await addStandIn(stack, { tenantId: api.tenantId });
    runner.methods["sandbox.start"] = decline;
    await expect(sandbox.exec("true")).rejects.toThrow("no_runner");
    expect(await sandbox.get()).toMatchObject({ state: "stopped", runnerId: runner.id });
  });

  test("a runner that has not connected, has said goodbye or is another tenant's takes nothing", async ({ expect }) => {
    await tenantWithStandIn(stack);
    const { api, runner } = await tenantWithStandIn(stack);
    await joinStandIn(stack, { tenantId: api.tenantId });
    runner.socket.close(1001);
    await expect.poll(async () => (await api.ok("GET", `/v1/runners/${runner.id}`)).state).toBe("offline");
    expect(await api.send("POST", "/v1/sandboxes")).toMatchObject(noRunner("no runner is online"));
  });

  test("a create waits for a runner that is reconnecting", async ({ expect }) => {
    const { api, runner } = await tenantWithStandIn(stack);
    await runner.drop();
    await expect.poll(async () => (await api.ok("GET", `/v1/runners/${runner.id}`)).state).toBe("offline");
    const sandbox = await api.create({ wait: false });
    await runner.connect();
    await expect.poll(sandbox.get).toMatchObject({ state: "running" });
  });
});

// Last and alone, because a shared runner is there for every tenant.
test("a shared runner takes what a tenant's own cannot, hides its load, and is an admin's to remove", async () => {
  const shared = await addStandIn(stack);
  const { api, runner: own } = await tenantWithStandIn(stack, { capacity: { sandboxes: 2 } });
  expect([await place(api), await place(api), await place(api)]).toEqual([own.id, own.id, shared.id]);
  const path = `/v1/runners/${shared.id}`;
  expect((await api.ok("GET", path)).used).toBeNull();
  expect((await stack.admin.ok("GET", path)).used.sandboxes).toBe(1);
  const { token } = await stack.admin.ok("POST", "/v1/tokens", {
    name: "m",
    tenantId: api.tenantId,
    scopes: ["manage"],
  });
  expect(await apiClient(stack.url, token).send("DELETE", path)).toMatchObject(refusal(403, "forbidden"));
});
