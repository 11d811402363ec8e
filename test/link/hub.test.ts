import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { apiClient } from "../support/api.ts";
import { atOnce, useStack } from "../support/fixture.ts";
import { tenantBehindProxy } from "../support/link-proxy.ts";
import { probeOf } from "../support/probe.ts";
import { never, tenantWithStandIn } from "../support/stand-in.ts";

// The probe's counters and faults are the whole stack's, so these tests take turns.
const stack = useStack();
const probe = probeOf(stack);
const runnerState = async ({ id }) => (await stack.admin.ok("GET", `/v1/runners/${id}`)).state;

test("a warm exec waits on no D1 query, and makes no write or alarm in the hub", async () => {
  const tenant = await stack.addTenant();
  await stack.addRunner({ register: { tenantId: tenant.tenantId } });
  const { id, path } = await tenant.create();
  // A new token has the whole of its lease ahead.
  const { token } = await tenant.ok("POST", "/v1/tokens", { name: "fresh" });
  const sandbox = apiClient(stack.url, token).handle(id);
  await sandbox.exec("true");

  const before = await probe.seen();
  const [results, after] = await probe.withD1Blocked(async () => {
    const answers = [await atOnce(10, (index) => sandbox.exec(`echo ${index}`)), await probe.seen()];
    // Nor does one wait for the audit log's write, once that is stuck.
    await expect.poll(async () => (await probe.seen()).auditWrites).toBeGreaterThan(before.auditWrites);
    await sandbox.exec("true");
    return answers;
  });
  expect(results.map(({ stdout }) => stdout).join("")).toBe("0\n1\n2\n3\n4\n5\n6\n7\n8\n9\n");
  for (const counter of ["workerQueries", "hubWrites", "hubAlarms"]) {
    expect(before[counter], `${counter} counts`).toBeGreaterThan(0);
    expect(after[counter] - before[counter], counter).toBe(0);
  }

  await expect.poll(() => probe.sql("SELECT id FROM execs WHERE sandbox_id = ? AND end NOT NULL", id)).toHaveLength(12);
  const reported = await probe.seen();
  expect(reported.hubQueries - before.hubQueries).toBeLessThanOrEqual(4);
  expect(reported.hubWrites).toBe(before.hubWrites);
  expect((await tenant.ok("GET", `${path}/execs`)).items).toHaveLength(12);
  const audited = await stack.admin.ok("GET", `/v1/audit?tenantId=${tenant.tenantId}&action=exec.start&outcome=ok`);
  expect(audited.items).toHaveLength(12);
});

test("an idle hub hibernates, and wakes with the same socket", async ({ onTestFinished }) => {
  const { api, proxy, runner } = await tenantBehindProxy(stack, {});
  onTestFinished(proxy.close);
  const sandbox = await api.create();
  const { id } = await sandbox.exec("echo kept >file");
  await (await api.raw("GET", `${sandbox.path}/execs/${id}/events`)).text();
  const constructions = async () => (await probe.seen()).constructions[runner.id];
  const [built, connections] = [await constructions(), proxy.connections()];

  // Workerd evicts an object after 10 s without work, and asking the hub whether it has would keep it awake.
  await sleep(16_000);
  expect(await constructions(), "pings do not wake it").toBe(built);
  expect((await sandbox.exec("cat file")).stdout).toBe("kept\n");
  expect(await constructions()).toBe(built + 1);
  expect(proxy.connections()).toBe(connections);
});

test("the alarm goes on while the runner is there, and stops once a reset hub has found it gone", async () => {
  const { runner } = await tenantWithStandIn(stack);
  expect(await probe.ringAlarm(runner.id)).toBe(true);
  await probe.resetHub(runner.id);
  await runner.closed;
  expect(await probe.ringAlarm(runner.id)).toBe(false);
  await expect.poll(() => runnerState(runner)).toBe("offline");
});

test("a runner that leaves while D1 is failing is still recorded as offline", async () => {
  const { runner } = await tenantWithStandIn(stack);
  await probe.withD1Failing([runner.id, "offline"], async () => {
    const logged = (await probe.seen()).log.length;
    await runner.drop();
    await expect.poll(async () => (await probe.seen()).log.length).toBeGreaterThan(logged);
    expect(await probe.ringAlarm(runner.id)).toBe(true);
  });
  expect(await probe.ringAlarm(runner.id)).toBe(false);
  expect(await runnerState(runner)).toBe("offline");
});

test("the alarm repeats unconfirmed deletes, and one that fails holds up no other", async () => {
  const failing = () => Promise.reject(new Error("the disk is busy"));
  const { api, runner } = await tenantWithStandIn(stack, { methods: { "sandbox.delete": failing } });
  const [stuck, other] = [await api.create(), await api.create()];
  for (const sandbox of [stuck, other]) await sandbox.delete();
  runner.methods["sandbox.delete"] = (params) =>
    (params.id === stuck.id ? failing : runner.usual["sandbox.delete"])(params);
  await probe.ringAlarm(runner.id);
  expect([...runner.sandboxes.keys()]).toEqual([stuck.id]);
});

test("the alarm drops old history, and keeps what is recent or still running", async () => {
  const { api, runner } = await tenantWithStandIn(stack);
  const [old, live] = [await api.create(), await api.create()];
  await old.delete();
  await expect.poll(() => probe.sql("SELECT 1 FROM sandboxes WHERE id = ? AND purged_at", old.id)).toHaveLength(1);
  await probe.sql("UPDATE sandboxes SET purged_at = 1 WHERE id = ?", old.id);
  const end = JSON.stringify({ reason: "killed" });
  for (const row of [
    ["old", 1, end],
    ["running", 1, null],
    ["recent", Date.now(), end],
  ]) {
    await probe.sql("INSERT INTO execs VALUES (?, ?, 'true', ?, 1, ?, 0, 0)", live.id, ...row);
  }
  await probe.ringAlarm(runner.id);
  expect((await api.send("GET", old.path)).status).toBe(404);
  expect((await api.ok("GET", `${live.path}/execs`)).items.map(({ id }) => id)).toEqual(["recent", "running"]);
});

test("a second socket replaces the first, and a waiting call moves over", async () => {
  const { api, runner } = await tenantWithStandIn(stack, { methods: { "exec.start": never } });
  const result = (await api.create()).exec("true");
  await expect.poll(() => runner.callsOf("exec.start")).toHaveLength(1);
  const first = runner.closed;
  delete runner.methods["exec.start"];
  await runner.connect();
  await first;
  const { id } = await result;
  expect(runner.callsOf("exec.start").map(({ params }) => params.id)).toEqual([id, id]);
  expect(await runnerState(runner)).toBe("online");
});

test("garbage from a runner closes its socket, and it can come back", async () => {
  const { api, runner } = await tenantWithStandIn(stack);
  runner.socket.send(new Uint8Array(32).fill(255));
  expect(await runner.closed).toBe(1011);
  await runner.connect();
  expect((await (await api.create()).get()).state).toBe("running");
});
