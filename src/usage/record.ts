import { and, eq, lt, type SQL, sql } from "drizzle-orm";
import type { BatchItem } from "drizzle-orm/batch";
import type { ExecReport } from "../../protocol/link.ts";
import { type CpuAllowance, DAY_MS, floorTo, HOUR_MS, type UsageBatch } from "../../protocol/usage.ts";
import type { Database } from "../db/database.ts";
import { runners, sandboxes, tenants } from "../db/schema.ts";
import { usage } from "../db/tables/usage.ts";
import { CPU_STANDING, cpuAllowance } from "./standing.ts";

export const USAGE_RETENTION_MS = 92 * DAY_MS;

const entry = (field: string): SQL => sql.raw(`(entry.value ->> '${field}')`);
const sum = (field: string): SQL => sql`total(${entry(field)})`;

/** Each entry with its sandbox, as `s`. A runner can report only on its own. */
function joined(runnerId: string, entries: object[]): SQL {
  return sql`json_each(${JSON.stringify(entries)}) AS entry
    CROSS JOIN sandboxes s ON s.id = ${entry("sandboxId")} AND +s.runner_id = ${runnerId}`;
}

function addUp(db: Database, source: SQL, when: SQL): BatchItem<"sqlite"> {
  const plus = (column: { name: string }): SQL => sql.raw(`${column.name} + excluded.${column.name}`);
  return db
    .insert(usage)
    .select(
      sql`SELECT s.tenant_id, ${entry("hour")}, coalesce(${entry("actor")}, s.created_by, ''), s.profile, s.labels,
            ${sum("cpuMs")}, ${sum("memoryMbSeconds")}, ${sum("execs")}
          FROM ${source} WHERE ${when} GROUP BY 1, 2, 3, 4, 5`,
    )
    .onConflictDoUpdate({
      target: [usage.tenantId, usage.hour, usage.actor, usage.profile, usage.labels],
      set: { cpuMs: plus(usage.cpuMs), memoryMbSeconds: plus(usage.memoryMbSeconds), execs: plus(usage.execs) },
    });
}

/** Counts the execs that the history lacks. It goes just ahead of their insert, in one batch, so each counts once. */
export function countExecs(db: Database, runnerId: string, reports: ExecReport[]): BatchItem<"sqlite"> {
  const entries = reports.map(({ sandboxId, id, actor, startedAt }) => {
    return { sandboxId, id, actor, execs: 1, hour: floorTo(HOUR_MS, Math.min(startedAt, Date.now())) };
  });
  const isNew = sql`NOT EXISTS (SELECT 1 FROM execs e WHERE e.sandbox_id = s.id AND e.id = ${entry("id")})`;
  return addUp(db, joined(runnerId, entries), isNew);
}

/** One round trip, however many sandboxes there are. A batch that comes again changes nothing. */
export async function recordUsage(
  db: Database,
  runnerId: string,
  { sequence, sentAt, entries }: UsageBatch,
): Promise<Record<string, CpuAllowance>> {
  const now = Date.now();
  const today = floorTo(DAY_MS, now);
  const dated = entries.map(({ at, ...rest }) => ({ ...rest, hour: floorTo(HOUR_MS, now - Math.max(0, sentAt - at)) }));
  const source = joined(runnerId, dated);
  const isNew = sql`(SELECT usage_sequence FROM runners WHERE id = ${runnerId}) < ${sequence}`;
  const spent = sql`(SELECT s.tenant_id, ${sum("cpuMs")} AS ms FROM ${source}
    WHERE ${entry("hour")} >= ${today} AND ${isNew} GROUP BY 1) AS spent`;
  const named = JSON.stringify(entries.map(({ sandboxId }) => sandboxId));
  const [, , , standings] = await db.batch([
    addUp(db, source, isNew),
    db
      .update(tenants)
      .set({ cpuMs: sql`iif(cpu_day >= ${today}, cpu_ms, 0) + spent.ms`, cpuDay: sql`max(cpu_day, ${today})` })
      .from(spent)
      .where(sql`${tenants.id} = spent.tenant_id`),
    db
      .update(runners)
      .set({ usageSequence: sequence })
      .where(and(eq(runners.id, runnerId), lt(runners.usageSequence, sequence))),
    db
      .select({ id: sandboxes.id, ...CPU_STANDING })
      .from(sandboxes)
      .innerJoin(tenants, eq(tenants.id, sandboxes.tenantId))
      .where(sql`${sandboxes.id} IN (SELECT value FROM json_each(${named})) AND +${sandboxes.runnerId} = ${runnerId}`),
  ]);
  const allowances: Record<string, CpuAllowance> = {};
  for (const standing of standings) {
    const allowance = cpuAllowance(standing, now);
    if (allowance) allowances[standing.id] = allowance;
  }
  return allowances;
}
