import { and, eq, sql } from "drizzle-orm";
import { SandboxState } from "../../protocol/api/sandboxes.ts";
import type { Summary, SummaryQuery, SummaryRange } from "../../protocol/api/summary.ts";
import { DAY_MS, floorTo, HOUR_MS } from "../../protocol/usage.ts";
import type { Caller } from "../access/caller.ts";
import { findTenant, viewTenant } from "../access/tenants.ts";
import { inState } from "../approvals/approvals.ts";
import { isoTime } from "../db/database.ts";
import { approvals } from "../db/tables/policy.ts";
import { hasScope } from "../policy/policy.ts";
import { applyDeadlines } from "../sandboxes/deadlines.ts";
import { merge, pick, totalsOf } from "./totals.ts";

const RANGES: Record<SummaryRange, { stepMs: number; steps: number }> = {
  hour: { stepMs: 60_000, steps: 60 },
  day: { stepMs: HOUR_MS, steps: 24 },
  month: { stepMs: DAY_MS, steps: 30 },
};

const COUNTED_SINCE = sql`SELECT unixepoch(applied_at) * 1000 AS ms FROM d1_migrations WHERE name = '0004_summaries.sql'`;

/** Reads only rollups, of which a profile has at most 200, however long the history is. */
export async function getSummary(caller: Caller, query: SummaryQuery): Promise<Summary> {
  const { db, profiles } = caller;
  const { range = "hour", tenantId = caller.tenantId } = query;
  const { stepMs, steps } = RANGES[range];
  const now = Date.now();
  const from = floorTo(stepMs, now) - (steps - 1) * stepMs;
  await applyDeadlines(db);
  const tenant = await findTenant(caller, tenantId);
  const visible = sql`tenant_id = ${tenantId} AND ${profiles ? sql`+profile IN ${profiles}` : sql`1`}`;
  const [sandboxes, rollups, since, pendingApprovals] = await Promise.all([
    db.all<{ counts: string }>(sql`SELECT counts FROM sandbox_counts WHERE ${visible}`),
    db.all<{ at: number; counts: string }>(
      sql`SELECT at, counts FROM exec_rollups WHERE ${visible} AND span IN (60, 3600, 86400) AND at >= ${from / 1000}`,
    ),
    db.get<{ ms: number }>(COUNTED_SINCE),
    hasScope(caller, "approvals")
      ? db.$count(approvals, and(eq(approvals.tenantId, tenantId), inState("pending")))
      : null,
  ]);
  // D1's clock can be a little ahead of ours.
  const byStep = Map.groupBy(rollups, ({ at }) => floorTo(stepMs, Math.min(at * 1000, now)));
  const times = Array.from({ length: steps }, (_, step) => from + step * stepMs);
  const { quota, used } = viewTenant(tenant);
  return {
    ...{ tenantId, pendingApprovals, quota, range, stepMs },
    sandboxes: pick(merge(sandboxes), SandboxState.options),
    used: { ...used, cpuSecondsToday: tenant.cpuDay >= floorTo(DAY_MS, now) ? Math.round(tenant.cpuMs) / 1000 : 0 },
    countedSince: isoTime(since.ms),
    total: totalsOf(merge(rollups)),
    series: times.map((time) => ({ time: isoTime(time), ...totalsOf(merge(byStep.get(time) ?? [])) })),
  };
}
