import { beforeAll, describe, expect, test, vi } from "vitest";
import { DAY_MS, floorTo, HOUR_MS } from "../../protocol/usage.ts";
import { burn } from "../conformance/limits.ts";
import { apiClient } from "../support/api.ts";
import { describeBothUsers, refusal, useStack } from "../support/fixture.ts";
import { tenantBehindProxy } from "../support/link-proxy.ts";
import { probeOf } from "../support/probe.ts";
import { cli, sdkOf, usageOf } from "./support.ts";

const stack = useStack();
const probe = probeOf(stack);
const byKey = ({ items }) => Object.fromEntries(items.map(({ key, ...totals }) => [key, totals]));
const SINCE = `from=${new Date(Date.now() - DAY_MS).toISOString()}`;

describeBothUsers((user) => {
  test("use counts once across a lost answer, a hub's reset and a daemon's death", async ({
    expect,
    onTestFinished,
  }) => {
    const { api, proxy, runner } = await tenantBehindProxy(stack, user);
    onTestFinished(proxy.close);
    const box = await api.create();
    const faults = [
      async () => {
        const sequence = () => probe.sql("SELECT usage_sequence FROM runners WHERE id = ?", runner.id);
        const before = await sequence();
        proxy.lag(400);
        const asked = usageOf(api);
        // The record has the batch, and the answer is still on its way.
        await expect.poll(sequence).not.toEqual(before);
        proxy.cut();
        proxy.lag(0);
        await asked;
      },
      () => probe.resetHub(runner.id),
      () => runner.kill().then(() => runner.start()),
    ];
    for (const fault of faults) {
      await box.exec(burn(0.3));
      await fault();
    }
    const { cpuSeconds } = await api.ok("GET", `${box.path}/metrics`);
    await box.delete();
    await expect.poll(async () => (await usageOf(api, SINCE)).current).toBe(true);
    const { total } = await usageOf(api, SINCE);
    expect(total.execs).toBe(3);
    expect(cpuSeconds).toBeGreaterThan(0.85);
    expect(total.cpuSeconds - cpuSeconds).toBeGreaterThan(-0.01);
    expect(total.cpuSeconds - cpuSeconds).toBeLessThan(0.2);

    await api.create();
    await runner.kill();
    expect(await usageOf(api, SINCE)).toMatchObject({ current: false, total });
  });
});

describe("totals", () => {
  const the = {};
  beforeAll(async () => {
    await stack.addRunner();
    const tenant = await stack.addTenant();
    const { id, token } = await tenant.ok("POST", "/v1/tokens", { name: "second" });
    const [red, plain] = [await tenant.create({ labels: { "a.team": "red" } }), await tenant.create()];
    await apiClient(stack.url, token).handle(red.id).exec(burn(0.5));
    await plain.start(`perl -e '$m = "x"; $m x= 40 << 20; sleep 99'`);
    await vi.waitUntil(async () => (await usageOf(tenant, SINCE)).total.memoryMbSeconds > 40, {
      timeout: 30_000,
      interval: 250,
    });
    await tenant.ok("POST", `${plain.path}/stop`, {});
    Object.assign(the, { tenant, red, plain, second: id, total: (await usageOf(tenant, SINCE)).total });
  });

  test("go to the token whose exec used them, and to the sandbox's label", async () => {
    const tokens = byKey(await usageOf(the.tenant, `${SINCE}&by=token`));
    expect(Object.keys(tokens)).toHaveLength(2);
    expect(tokens[the.second].execs).toBe(1);
    expect(tokens[the.second].cpuSeconds).toBeGreaterThan(0.45);
    const labels = byKey(await usageOf(the.tenant, `${SINCE}&by=label:a.team`));
    expect(labels.red.cpuSeconds).toBeGreaterThan(0.45);
    expect(labels.null.memoryMbSeconds).toBeGreaterThan(30);
    expect(labels.red.cpuSeconds + labels.null.cpuSeconds).toBeCloseTo(the.total.cpuSeconds, 2);
  });

  test("are the same in the SDK and the CLI, as are metrics", async () => {
    const from = new Date(Date.now() - DAY_MS);
    const { usage } = sdkOf(the.tenant);
    expect(await usage.get({ from, by: "hour" })).toMatchObject({ total: the.total, current: true, truncated: false });
    const table = await cli(the.tenant, "usage", "--from", from.toISOString(), "--by", "label:a.team");
    expect(table).toMatch(new RegExp(`^red .*\\n(.*\\n)*total +${the.total.cpuSeconds} `, "m"));
    expect(await usage.metrics(the.plain.id)).toMatchObject({ state: "stopped", memoryMb: 0, diskMb: null });
    expect((await the.plain.get()).state, "asking does not start it").toBe("stopped");
    expect(await cli(the.tenant, "metrics", the.red.id)).toMatch(/^running .* 0\/\d+ /m);
  });

  test("are seen by no other tenant but an admin", async () => {
    const [other, query] = [await stack.addTenant(), `${SINCE}&tenantId=${the.tenant.tenantId}`];
    expect(await usageOf(other, SINCE)).toMatchObject({ total: { cpuSeconds: 0, execs: 0 }, items: [] });
    expect(await other.send("GET", `/v1/usage?${query}`)).toMatchObject(refusal(404, "not_found"));
    expect((await usageOf(stack.admin, query)).total).toEqual(the.total);
  });

  test.for(["by=week", "from=yesterday", "from=2027-01-02&to=2027-01-01"])("refuse %s", async (query) => {
    const field = query.split("=")[0];
    expect(await the.tenant.send("GET", `/v1/usage?${query}`)).toMatchObject(refusal(400, "invalid", { field }));
  });

  test("are grouped by hour and day, and dropped when they are too old", async () => {
    const tenant = await stack.addTenant();
    const day = floorTo(DAY_MS, Date.now()) - 10 * DAY_MS;
    const iso = (time) => new Date(time).toISOString();
    for (const hour of [day - 90 * DAY_MS, day, day + HOUR_MS, day + DAY_MS])
      await probe.sql("INSERT INTO usage VALUES (?, ?, '', 'default', '{}', 1000, 0, 1)", tenant.tenantId, hour);
    const execs = async (query) => (await usageOf(tenant, query)).items.map(({ key, execs }) => [key, execs]);
    expect(await execs("from=2020-01-01")).toEqual([
      [iso(day), 2],
      [iso(day + DAY_MS), 1],
    ]);
    expect(await execs(`by=hour&to=${iso(day + DAY_MS)}`)).toEqual([
      [iso(day), 1],
      [iso(day + HOUR_MS), 1],
    ]);
    await probe.ringAlarm((await the.red.get()).runnerId);
    expect(await probe.sql("SELECT hour FROM usage WHERE tenant_id = ?", tenant.tenantId)).toHaveLength(3);
  });
});
