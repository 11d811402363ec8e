import { sql } from "drizzle-orm";
import { type CpuAllowance, DAY_MS, floorTo } from "../../protocol/usage.ts";
import { type TenantRow, tenants } from "../db/schema.ts";

type CpuStanding = Pick<TenantRow, "cpuSecondsPerDay" | "cpuDay" | "cpuMs">;

/** A tenant's budgets, and how much of them is in use. It comes with a token's lease. */
export interface Standing extends CpuStanding, Pick<TenantRow, "execs" | "requestsPerSecond"> {
  /** By runner. They are counted only for a tenant with a quota of them. */
  runningExecs: Record<string, number> | null;
}

export const CPU_STANDING = {
  cpuSecondsPerDay: tenants.cpuSecondsPerDay,
  cpuDay: tenants.cpuDay,
  cpuMs: tenants.cpuMs,
};

export const STANDING = {
  ...CPU_STANDING,
  execs: tenants.execs,
  requestsPerSecond: tenants.requestsPerSecond,
  runningExecs: sql`CASE WHEN tenants.max_execs IS NOT NULL THEN (
    SELECT json_group_object(runner_id, running) FROM (
      SELECT s.runner_id, count(*) AS running
      FROM sandboxes s CROSS JOIN execs e INDEXED BY execs_running ON e.sandbox_id = s.id AND e."end" IS NULL
      WHERE s.tenant_id = tenants.id AND s.state IN ('running', 'paused') GROUP BY s.runner_id)) END`.mapWith(
    (text: string): Standing["runningExecs"] => JSON.parse(text),
  ),
};

export function cpuAllowance({ cpuSecondsPerDay, cpuDay, cpuMs }: CpuStanding, now: number): CpuAllowance | undefined {
  if (cpuSecondsPerDay === null) return undefined;
  const [limitMs, today] = [cpuSecondsPerDay * 1000, floorTo(DAY_MS, now)];
  return { limitMs, leftMs: limitMs - (cpuDay >= today ? cpuMs : 0), resetsInMs: today + DAY_MS - now };
}
