// These disturb D1 or watch its last query, so they run one at a time.
import { expect, test } from "vitest";
import { LIMITS } from "../../protocol/limits.ts";
import { AUDIT } from "../../src/audit/limits.ts";
import { team } from "../policy/support.ts";
import { atOnce, useStack } from "../support/fixture.ts";
import { probeOf } from "../support/probe.ts";
import { addStandIn } from "../support/stand-in.ts";
import { fillLog, logOf } from "./support.ts";

const stack = useStack();
const probe = probeOf(stack);
const PATIENT = { timeout: 15_000 };

async function scene() {
  const { agent, boss } = await team(stack);
  const runner = await addStandIn(stack, { tenantId: agent.tenantId });
  // The probe goes round the product, so asking it writes nothing.
  const stored = async (where: string) =>
    (await probe.sql(`SELECT count(*) AS n FROM audit WHERE tenant_id = ? AND ${where}`, agent.tenantId))[0].n;
  return { agent, boss, runner, stored, box: await agent.create() };
}

test("execs are answered while D1 takes no entries, which are stored later with no further request", async () => {
  const { box, stored } = await scene();
  const execs = () => stored("action = 'exec.start' AND outcome = 'ok'");
  const writes = async () => (await probe.seen()).auditWrites;
  await probe.withD1Failing(["INSERT INTO audit"], async () => {
    await atOnce(20, () => box.exec("true"));
    const before = await writes();
    await expect.poll(writes, PATIENT).toBeGreaterThan(before);
    expect(await execs()).toBe(0);
  });
  await expect.poll(execs, PATIENT).toBe(20);
});

test("what is past the retention is hidden at once, and deleted by a hub's alarm", async () => {
  const [{ agent, boss, runner, stored }, other] = [await scene(), await scene()];
  const [old, count] = [Date.now() - 2 * LIMITS.shortestAuditMs, AUDIT.pruneRows + 5];
  await fillLog(stack, agent.tenantId, old, count);
  await fillLog(stack, other.agent.tenantId, old, 3);
  await fillLog(stack, other.agent.tenantId, old - LIMITS.auditRetentionMs, 2);
  await boss.ok("PATCH", "/v1/settings", { auditRetentionMs: LIMITS.shortestAuditMs });
  expect([await logOf(boss, "actor=filler"), await stored("actor = 'filler'")]).toEqual([[], count]);
  await probe.ringAlarm(runner.id);
  expect([await stored("actor = 'filler'"), await other.stored("actor = 'filler'")]).toEqual([0, 3]);
  expect(await stored("action = 'settings.update'")).toBe(1);
});

test.for([
  ["", "tenant_id=?"],
  ["actor=a", "actor=?"],
  ["action=a", "action=?"],
  ["sandboxId=a", "sandbox_id=?"],
  ["outcome=refused", "outcome=?"],
  ["outcome=ok&since=2020-01-01T00:00:00Z", "tenant_id=?"],
  ["actor=a&action=a&sandboxId=a&outcome=failed", "=?"],
])("the filter '%s' reads one range of an index, in its order", async ([query, key]) => {
  for (const path of ["/v1/audit", "/v1/audit/export"]) {
    await (await stack.admin.raw("GET", `${path}?${query}`)).text();
    const [sql, ...values] = (await probe.seen()).lastAuditRead;
    const plan = (await probe.sql(`EXPLAIN QUERY PLAN ${sql}`, ...values)).map(({ detail }) => detail);
    expect(plan).toEqual([expect.stringMatching(/^SEARCH audit USING INDEX \w+ \(tenant_id=\?/)]);
    expect(plan[0]).toContain(`${key} AND id>? AND id<?`);
  }
});
