import { describe, test } from "vitest";
import { atOnce, NOTHING_USED, refusal, tally, usedBy, useStack } from "../support/fixture.ts";
import { probeOf } from "../support/probe.ts";
import { tenantWithStandIn } from "../support/stand-in.ts";

const stack = useStack();
const limits = { cpus: 0.1, memoryMb: 100 };
const ROOM_FOR_THREE = { sandboxes: 3, cpus: 0.3, memoryMb: 300 };
const TOTALS = Object.keys(ROOM_FOR_THREE);
const loadOf = async (api, runner) => (await api.ok("GET", `/v1/runners/${runner.id}`)).used;
const exec = (api, { path }) => api.send("POST", `${path}/execs`, { command: "true" });

async function createStopped(api) {
  const sandbox = await api.create({ limits });
  await api.ok("POST", `${sandbox.path}/stop`);
  return sandbox;
}

describe.concurrent.for([
  ["quota", 429, "quota_exceeded"],
  ["capacity", 503, "no_runner"],
])("a %s", ([kind, status, code]) => {
  const limitedIn = (total) => tenantWithStandIn(stack, { [kind]: { [total]: ROOM_FOR_THREE[total] } });

  test.for(TOTALS)("of %s holds exactly under concurrent creates, and returns to zero", async (total, { expect }) => {
    const { api, runner } = await limitedIn(total);
    const answers = await atOnce(15, () => api.send("POST", "/v1/sandboxes", { limits }));
    expect(tally(answers)).toEqual({ 201: 3, [status]: 12 });
    const message = expect.stringContaining(kind === "quota" ? total : total.replace("sandboxes", "sandbox"));
    expect(answers.find((answer) => answer.status === status)).toMatchObject(refusal(status, code, { message }));
    expect([await usedBy(api), await loadOf(api, runner)]).toEqual([ROOM_FOR_THREE, ROOM_FOR_THREE]);

    const made = answers.filter(({ body }) => body.id);
    await Promise.all([...made, ...made].map(({ body }) => api.handle(body.id).delete()));
    expect([await usedBy(api), await loadOf(api, runner)]).toEqual([NOTHING_USED, NOTHING_USED]);
  });

  test.for(TOTALS.slice(1))("of %s holds exactly under concurrent restarts", async (total, { expect }) => {
    const { api, runner } = await limitedIn(total);
    const stopped = [];
    while (stopped.length < 8) stopped.push(await createStopped(api));
    expect(await usedBy(api)).toEqual({ ...NOTHING_USED, sandboxes: 8 });

    const answers = await Promise.all([...stopped, ...stopped].map((sandbox) => exec(api, sandbox)));
    expect(tally(answers)).toEqual({ 200: 6, [status]: 10 });
    expect(await usedBy(api)).toEqual({ ...ROOM_FOR_THREE, sandboxes: 8 });
    expect([...runner.sandboxes.values()].filter(({ state }) => state === "running")).toHaveLength(3);

    await Promise.all(stopped.map((sandbox) => sandbox.delete()));
    expect([await usedBy(api), await loadOf(api, runner)]).toEqual([NOTHING_USED, NOTHING_USED]);
  });
});

describe.concurrent("quotas", () => {
  test("a stopped sandbox still counts as a sandbox", async ({ expect }) => {
    const { api } = await tenantWithStandIn(stack, { quota: { sandboxes: 1 } });
    const sandbox = await createStopped(api);
    expect(await api.send("POST", "/v1/sandboxes")).toMatchObject(
      refusal(429, "quota_exceeded", { field: "sandboxes" }),
    );
    expect((await exec(api, sandbox)).status).toBe(200);
  });

  // Alone, because any other test's reads would apply the deadline for it.
  test("a sandbox past its TTL holds back neither a create nor a restart", { concurrent: false }, async ({
    expect,
  }) => {
    const { api } = await tenantWithStandIn(stack, { quota: { cpus: limits.cpus } });
    const expire = ({ id }) => probeOf(stack).sql("UPDATE sandboxes SET expires_at = 1 WHERE id = ?", id);
    const stopped = await createStopped(api);
    await expire(await api.create({ limits }));
    await expire(await api.create({ limits }));
    expect((await exec(api, stopped)).status).toBe(200);
  });

  test("a lowered quota ends nothing and admits nothing", async ({ expect }) => {
    const { api } = await tenantWithStandIn(stack);
    const sandbox = await api.create();
    await stack.admin.ok("PATCH", `/v1/tenants/${api.tenantId}`, { quota: { cpus: 0 } });
    expect((await exec(api, sandbox)).status).toBe(200);
    expect(await api.send("POST", "/v1/sandboxes")).toMatchObject(refusal(429, "quota_exceeded", { field: "cpus" }));
  });

  test("concurrent changes to different parts of a quota all hold", async ({ expect }) => {
    const path = `/v1/tenants/${(await stack.addTenant()).tenantId}`;
    const changes = [{}, ...TOTALS.map((total) => ({ [total]: ROOM_FOR_THREE[total] }))];
    await Promise.all(changes.map((quota) => stack.admin.ok("PATCH", path, { quota })));
    expect((await stack.admin.ok("GET", path)).quota).toMatchObject(ROOM_FOR_THREE);
  });
});
