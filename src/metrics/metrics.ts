import { and, eq, getTableColumns, ne, type SQL, sql } from "drizzle-orm";
import type { Quota } from "../../protocol/api/access.ts";
import { Runner } from "../../protocol/api/runners.ts";
import { SandplaneError } from "../../protocol/errors.ts";
import { DAY_MS } from "../../protocol/usage.ts";
import type { Caller } from "../access/caller.ts";
import { maxOf, usedOf } from "../db/allowance.ts";
import { type RunnerRow, runners, type TenantRow, tenants } from "../db/schema.ts";
import { hasScope } from "../policy/policy.ts";
import { gauge, type Labels, type Sample } from "./exposition.ts";

type CountedTenant = TenantRow & Record<"starting" | "running" | "paused", number>;

/** A range of the index on tenant and state, which a quota bounds. History is never read. */
const countOf = (state: string): SQL<number> =>
  sql`(SELECT count(*) FROM sandboxes INDEXED BY sandboxes_by_state WHERE tenant_id = tenants.id AND state = ${state})`;

function amounts(prefix: string, help: string, rows: Array<[Labels, Quota]>): string[] {
  const of = (pick: (quota: Quota) => number): Sample[] => rows.map(([labels, quota]) => [labels, pick(quota)]);
  return [
    gauge(
      `${prefix}_sandboxes`,
      `${help}: sandboxes.`,
      of(({ sandboxes }) => sandboxes),
    ),
    gauge(
      `${prefix}_cpus`,
      `${help}: cpus.`,
      of(({ cpus }) => cpus),
    ),
    gauge(
      `${prefix}_memory_bytes`,
      `${help}: memory.`,
      of(({ memoryMb }) => memoryMb * 2 ** 20),
    ),
  ];
}

function runnerGauges(rows: RunnerRow[]): string[] {
  const each = <Value>(pick: (row: RunnerRow) => Value): Array<[Labels, Value]> =>
    rows.map((row) => [{ runner: row.id, name: row.name }, pick(row)]);
  const byState = Runner.shape.state.options.map(
    (state): Sample => [{ state }, rows.filter((row) => row.state === state).length],
  );
  return [
    gauge("runners", "Runners by state.", byState),
    gauge(
      "runner_online",
      "1 if the runner is online.",
      each(({ state }) => Number(state === "online")),
    ),
    gauge(
      "runner_draining",
      "1 if the runner is draining.",
      each(({ draining }) => Number(draining)),
    ),
    ...amounts("runner_capacity", "What the runner offers", each(maxOf)),
    ...amounts("runner_used", "What is placed on the runner", each(usedOf)),
  ];
}

function tenantGauges(rows: CountedTenant[]): string[] {
  const each = <Value>(pick: (row: CountedTenant) => Value): Array<[Labels, Value]> =>
    rows.map((row) => [{ tenant: row.id, name: row.name }, pick(row)]);
  const byState = each(({ starting, running, paused, usedSandboxes }) => ({
    ...{ starting, running, paused },
    stopped: usedSandboxes - starting - running - paused,
  })).flatMap(([labels, counts]) => Object.entries(counts).map(([state, n]): Sample => [{ ...labels, state }, n]));
  const cpuToday = each(({ cpuDay, cpuMs }) => (Date.now() < cpuDay + DAY_MS ? cpuMs / 1000 : 0));
  return [
    gauge("sandboxes", "Live sandboxes by state.", byState),
    ...amounts("tenant_quota", "The tenant's quota", each(maxOf)),
    ...amounts("tenant_used", "What the tenant holds of its quota", each(usedOf)),
    gauge("tenant_cpu_today_seconds", "Measured cpu time since midnight UTC.", cpuToday),
  ];
}

/** All from the record, so every isolate gives the same answer. A tenant sees itself and its own runners. */
export async function planeMetrics(caller: Caller): Promise<string> {
  const { db, tenantId, profiles } = caller;
  if (profiles)
    throw new SandplaneError("forbidden", "metrics cover a whole tenant, and this token only some profiles");
  const all = hasScope(caller, "admin");
  const counts = { starting: countOf("starting"), running: countOf("running"), paused: countOf("paused") };
  const [runnerRows, tenantRows] = await Promise.all([
    db
      .select()
      .from(runners)
      .where(and(ne(runners.state, "removed"), all ? undefined : eq(runners.tenantId, tenantId))),
    db
      .select({ ...getTableColumns(tenants), ...counts })
      .from(tenants)
      .where(all ? undefined : eq(tenants.id, tenantId)),
  ]);
  return [...runnerGauges(runnerRows), ...tenantGauges(tenantRows)].join("");
}
