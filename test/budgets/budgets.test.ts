import { existsSync, readFileSync } from "node:fs";
import { beforeAll, describe, test } from "vitest";
import { LIMITS } from "../../protocol/limits.ts";
import { DAY_MS } from "../../protocol/usage.ts";
import { burn } from "../conformance/limits.ts";
import { ROOT_ONLY } from "../runner/modes.ts";
import { onHost, untilFile } from "../runner/observe.ts";
import { atOnce, refusal, stateOf, tally, useStack } from "../support/fixture.ts";
import { probeOf } from "../support/probe.ts";
import { IS_ROOT, type TestRunner } from "../support/runner.ts";
import { cli, post, sdkOf, setQuota, usageOf } from "./support.ts";

const stack = useStack();
const over = (field) => refusal(429, "quota_exceeded", { field });
let runner: TestRunner;
beforeAll(async () => {
  runner = await stack.addRunner();
});

describe("budgets", { concurrent: true }, () => {
  test("a burst gets exactly the tenant's quota of execs, over all its sandboxes", async ({ expect }) => {
    const tenant = await stack.addTenant({ execs: 3 });
    const boxes = await atOnce(2, () => tenant.create());
    const start = (n) => post(tenant, `${boxes[n % 2].path}/execs`, { id: `e${n}`, command: "sleep 99", wait: false });
    const answers = await atOnce(10, start);
    expect(tally(answers)).toEqual({ 202: 3, 429: 7 });
    expect(answers.find(({ status }) => status === 429)).toMatchObject({ ...over("execs"), wait: 1 });

    const running = answers.findIndex(({ status }) => status === 202);
    expect((await start(running)).status, "a repeat is no new exec").toBe(202);
    await boxes[running % 2].delete();
    expect((await boxes[(running + 1) % 2].exec("echo room")).stdout).toBe("room\n");
  });

  test("execs on another runner count once they are reported", async ({ expect }) => {
    const tenant = await stack.addTenant({ execs: 1 });
    const near = await tenant.create();
    await stack.addRunner({ register: { tenantId: tenant.tenantId, labels: { at: "far" } } });
    await (await tenant.create({ runnerLabels: { at: "far" } })).start("sleep 99");
    await expect
      .poll(() => post(tenant, `${near.path}/execs`, { command: "true" }), { interval: 300 })
      .toMatchObject(over("execs"));
  });

  test("the SDK waits for a place among the execs, but no longer than its retryMs", async ({ expect }) => {
    const tenant = await stack.addTenant({ execs: 1 });
    const statuses = [];
    const watching = (url, init) => fetch(url, init).then((response) => statuses.push(response.status) && response);
    const box = await sdkOf(tenant, { fetch: watching }).sandboxes.create();
    await tenant.handle(box.id).start(untilFile("go"));
    const hasty = await sdkOf(tenant, { retryMs: 500 }).sandboxes.get(box.id);
    await expect(hasty.exec("true")).rejects.toMatchObject({ details: { field: "execs", retryAfterMs: 1000 } });

    const waiting = box.exec("echo ran");
    await expect.poll(() => statuses).toContain(429);
    await box.files.write("go", "");
    expect((await waiting).stdout).toBe("ran\n");
  });

  test("a spent cpu budget stops what burns, and refuses execs, creates and starts", async ({ expect }) => {
    const tenant = await stack.addTenant({ cpuSecondsPerDay: 0.5 });
    const [hog, quiet] = [await tenant.create(), await tenant.create({ name: "quiet" })];
    await quiet.start("sleep 99");
    expect((await hog.exec(burn(30), { timeoutMs: 80_000 })).end).toEqual({ reason: "killed" });
    await expect.poll(hog.get).toMatchObject({ state: "stopped", reason: expect.stringContaining("cpuSecondsPerDay") });

    const exec = () => post(tenant, `${quiet.path}/execs`, { command: "true" });
    await expect.poll(exec, { interval: 300 }).toMatchObject(over("cpuSecondsPerDay"));
    for (const path of ["/v1/sandboxes", `${hog.path}/resume`, `${quiet.path}/fork`]) {
      const answer = await post(tenant, path);
      expect(answer, path).toMatchObject(over("cpuSecondsPerDay"));
      expect(Math.abs(answer.wait * 1000 - (DAY_MS - (Date.now() % DAY_MS)))).toBeLessThan(60_000);
    }
    await expect(sdkOf(tenant).sandboxes.create()).rejects.toMatchObject({ details: { field: "cpuSecondsPerDay" } });
    expect((await tenant.create({ name: "quiet" })).id, "a name still finds its sandbox").toBe(quiet.id);
    expect(await stateOf(quiet)).toBe("running");
    expect((await usageOf(tenant)).total.cpuSeconds).toBeGreaterThanOrEqual(0.5);

    await setQuota(stack, tenant, { cpuSecondsPerDay: null });
    expect((await hog.exec(burn(0.2))).end).toEqual({ reason: "exited", exitCode: 0 });
  });

  test("snapshots fill their quota and no more, and a delete makes room", async ({ expect }) => {
    const tenant = await stack.addTenant({ snapshotMb: 3 });
    const boxes = await atOnce(2, () => tenant.create());
    for (const box of boxes) await box.exec("head -c 2M /dev/urandom >noise");
    const answers = await atOnce(2, (n) => post(tenant, `${boxes[n].path}/snapshots`));
    expect(tally(answers)).toEqual({ 201: 1, 429: 1 });
    expect(answers.find(({ status }) => status === 429)).toMatchObject({ ...over("snapshotMb"), wait: 60 });
    const { items } = await tenant.ok("GET", "/v1/snapshots");
    expect(items).toHaveLength(1);
    await tenant.ok("DELETE", `/v1/snapshots/${items[0].id}`);
    expect((await post(tenant, `${boxes[0].path}/snapshots`)).status).toBe(201);
  });

  test("requests past the rate are refused for that tenant alone, and the SDK paces itself", async ({ expect }) => {
    const [tenant, other] = [await stack.addTenant({ requestsPerSecond: 2 }), await stack.addTenant()];
    const answers = await atOnce(20, (n) => post(tenant, "/v1/tokens", { name: `t${n}` }));
    expect(answers.find(({ status }) => status !== 201)).toMatchObject({
      ...refusal(429, "rate_limited", { field: "requestsPerSecond" }),
      wait: 1,
    });
    expect(tally(await atOnce(20, () => other.send("GET", "/v1/sandboxes")))).toEqual({ 200: 20 });

    const plane = sdkOf(tenant);
    await atOnce(4, (n) => plane.tokens.create({ name: `paced${n}` }));
    expect((await plane.tokens.list().all()).filter(({ name }) => name.startsWith("paced"))).toHaveLength(4);
  });

  test("a guest that hangs is stopped once an exec is past its timeout, and one that is paused is not", async ({
    expect,
  }) => {
    const tenant = await stack.addTenant();
    const [box, paused] = [await tenant.create(), await tenant.create()];
    const held = await paused.start("sleep 99", { timeoutMs: 3000 });
    await tenant.ok("POST", `${paused.path}/pause`, {});
    await box.exec("echo kept >file");
    for (const { pid } of runner.processesOf((await onHost(runner, box)).slot)) process.kill(pid, "SIGSTOP");
    const exec = await box.start("sleep 99", { timeoutMs: 100 });

    await expect
      .poll(async () => (await tenant.ok("GET", exec)).end, { interval: 500 })
      .toEqual({ reason: "lost", message: expect.stringContaining("stopped answering") });
    expect((await box.exec("cat file")).stdout).toBe("kept\n");
    expect([await stateOf(paused), (await tenant.ok("GET", held)).end]).toEqual(["paused", null]);
  });
});

test("the CLI sets budgets, shows them and lifts them", async ({ expect }) => {
  const flags = ["--execs", "4", "--cpu-seconds-per-day", "1.5", "--snapshots", "2g", "--requests-per-second", "9"];
  const id = (await cli(stack.admin, "tenants", "create", "flags", ...flags)).trim();
  await cli(stack.admin, "tenants", "update", id, "--execs", "none");
  const { quota } = await stack.admin.ok("GET", `/v1/tenants/${id}`);
  expect(quota).toMatchObject({ execs: null, cpuSecondsPerDay: 1.5, snapshotMb: 2048, requestsPerSecond: 9 });
  expect(await cli(stack.admin, "tenants", "ls")).toMatch(/flags .*cpuSecondsPerDay=1.5.*snapshotMb=2048/);
});

test("a tenant that holds all the streams it can get leaves some for another, and can still kill", async ({
  expect,
}) => {
  const [flooder, other] = [await stack.addTenant(), await stack.addTenant()];
  const [loud, calm] = [await flooder.create(), await other.create()];
  const exec = await loud.start("echo on; sleep 99");
  const streams = await atOnce(LIMITS.hubStreams, () => flooder.raw("GET", `${exec}/events`));
  expect(tally(streams)).toEqual({ 200: 448, 429: 64 });
  const refused = streams.find(({ status }) => status === 429);
  expect(await refused.json()).toMatchObject({ error: { field: "streams", retryAfterMs: 1000 } });

  const events = await other.raw("GET", `${await calm.start("echo served")}/events`);
  expect([events.status, await events.text()]).toEqual([200, expect.stringContaining('"exitCode":0')]);
  await flooder.ok("POST", `${exec}/kill`, {});
  await Promise.all(streams.filter(({ ok }) => ok).map((stream) => stream.text()));
});

test.skipIf(!IS_ROOT)(
  `a tenant's busy sandboxes together weigh as much as another's one${ROOT_ONLY}`,
  async ({ expect }) => {
    const [many, one] = [await stack.addTenant(), await stack.addTenant()];
    const boxes = await atOnce(3, (n) => (n < 2 ? many : one).create({ limits: { cpus: 0.1 } }));
    const files = await atOnce(3, async (n) => {
      const { cgroups } = await onHost(runner, boxes[n]);
      await boxes[n].start(burn(30));
      return cgroups.flatMap((folder) => [`${folder}/cpu.shares`, `${folder}/cpu.weight`]).find(existsSync);
    });
    const weights = () =>
      files.map((file) => Number(readFileSync(file, "utf8"))).map((weight, _, all) => weight / all[2]);
    await expect.poll(weights).toEqual([0.5, 0.5, 1]);
    await atOnce(3, (n) => boxes[n].delete());
  },
);

test("a tenant's create does not wait behind another's burst of them", async ({ expect }) => {
  // On one cpu, a runner launches three guests at a time.
  const cpu = /Cpus_allowed_list:\s*(\d+)/.exec(readFileSync("/proc/self/status", "utf8"))[1];
  const labels = { cpus: "one" };
  const small = await stack.addRunner({ wrapper: ["taskset", "-c", cpu], register: { labels } });
  const [flooder, other] = [await stack.addTenant(), await stack.addTenant()];
  const settings = { runnerLabels: labels, limits: { cpus: 0.25, memoryMb: 32 }, wait: false };
  // All the starts then reach it together, with the flood ahead.
  small.process.kill("SIGSTOP");
  await atOnce(18, () => flooder.create(settings));
  const last = await other.create(settings);
  small.process.kill("SIGCONT");

  const flood = () =>
    probeOf(stack).sql("SELECT started_at FROM sandboxes WHERE tenant_id = ? AND state = 'running'", flooder.tenantId);
  await expect.poll(flood, { interval: 300 }).toHaveLength(18);
  const [{ at }] = await probeOf(stack).sql("SELECT started_at AS at FROM sandboxes WHERE id = ?", last.id);
  expect(at).not.toBeNull();
  expect((await flood()).filter(({ started_at }) => started_at > at).length).toBeGreaterThan(4);
});
