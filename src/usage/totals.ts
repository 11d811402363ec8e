import { and, eq, gte, inArray, lt, type SQL, sql } from "drizzle-orm";
import type { UsageQuery, UsageReport, UsageTotals } from "../../protocol/api/usage.ts";
import { withDeadline } from "../../protocol/async.ts";
import { SandplaneError } from "../../protocol/errors.ts";
import { DAY_MS, floorTo, HOUR_MS, SLOWEST_REPORT_MS } from "../../protocol/usage.ts";
import type { Caller } from "../access/caller.ts";
import { findTenant } from "../access/tenants.ts";
import { isoTime } from "../db/database.ts";
import { runners } from "../db/schema.ts";
import { usage } from "../db/tables/usage.ts";
import { RunnerClient } from "../hub/client.ts";
import { USAGE_RETENTION_MS } from "./record.ts";

/** Above the number of hours that are kept, so that only tokens and labels can be cut short. */
const MOST_ITEMS = 5000;
const FLUSH_MS = 3000;

const TOTALS = {
  cpuSeconds: sql<number>`round(total(${usage.cpuMs}) / 1000, 3)`.as("cpu"),
  memoryMbSeconds: sql<number>`round(total(${usage.memoryMbSeconds}), 3)`.as("memory"),
  execs: sql<number>`total(${usage.execs})`.as("count"),
} satisfies Record<keyof UsageTotals, unknown>;

/** Asks the runners that may hold some of the tenant's usage to report it, and says whether all of them did. */
async function flush({ db, env }: Caller, tenantId: string): Promise<boolean> {
  const lately = Date.now() - 2 * SLOWEST_REPORT_MS;
  const involved = sql`state != 'removed' AND (
    EXISTS (SELECT 1 FROM sandboxes s WHERE s.runner_id = runners.id AND s.purged_at IS NULL AND +s.tenant_id = ${tenantId})
    OR id IN (SELECT s.runner_id FROM sandboxes s WHERE s.purged_at > ${lately} AND +s.tenant_id = ${tenantId}))`;
  const found = await db.select({ id: runners.id }).from(runners).where(involved);
  const answers = await Promise.allSettled(
    found.map(({ id }) => {
      const runner = new RunnerClient(env, id, undefined, tenantId);
      const both = Promise.all([runner.attempt("usage.flush", null), runner.attempt("reports.flush", null)]);
      return withDeadline(both, FLUSH_MS, () => new Error("late"));
    }),
  );
  return answers.every(({ status }) => status === "fulfilled");
}

function periodOf(query: UsageQuery, now: number): { from: number; to: number } {
  const end = query.to ? Date.parse(query.to) : now + 1;
  const start = query.from ? Date.parse(query.from) : floorTo(DAY_MS, end - 1);
  if (start >= end)
    throw new SandplaneError("invalid", "from: must be before to, which is now by default", { field: "from" });
  const to = floorTo(HOUR_MS, end + HOUR_MS - 1);
  return { from: Math.min(to, floorTo(HOUR_MS, Math.max(start, now - USAGE_RETENTION_MS))), to };
}

function grouping(by: string): { key: SQL<string | null>; order: SQL } {
  const largestFirst = sql`cpu DESC, count DESC, 1`;
  if (by === "token") return { key: sql`nullif(${usage.actor}, '')`, order: largestFirst };
  if (by.startsWith("label:"))
    return { key: sql`${usage.labels} ->> ${`$."${by.slice("label:".length)}"`}`, order: largestFirst };
  const format = by === "hour" ? "%Y-%m-%dT%H:00:00.000Z" : "%Y-%m-%dT00:00:00.000Z";
  return { key: sql`strftime(${format}, ${usage.hour} / 1000, 'unixepoch')`, order: sql`1` };
}

export async function getUsage(caller: Caller, query: UsageQuery): Promise<UsageReport> {
  const { db, profiles } = caller;
  const tenantId = query.tenantId === undefined ? caller.tenantId : (await findTenant(caller, query.tenantId)).id;
  const { from, to } = periodOf(query, Date.now());
  const current = to < Date.now() - SLOWEST_REPORT_MS || (await flush(caller, tenantId));
  const where = and(
    eq(usage.tenantId, tenantId),
    gte(usage.hour, from),
    lt(usage.hour, to),
    profiles ? inArray(usage.profile, profiles) : undefined,
  );
  const { key, order } = grouping(query.by ?? "day");
  const [[total], items] = await db.batch([
    db.select(TOTALS).from(usage).where(where),
    db
      .select({ key: key.as("key"), ...TOTALS })
      .from(usage)
      .where(where)
      .groupBy(sql`1`)
      .orderBy(order)
      .limit(MOST_ITEMS + 1),
  ]);
  return {
    from: isoTime(from),
    to: isoTime(to),
    // A query of sums alone always has a row.
    total: total as UsageTotals,
    items: items.slice(0, MOST_ITEMS),
    truncated: items.length > MOST_ITEMS,
    current,
  };
}
