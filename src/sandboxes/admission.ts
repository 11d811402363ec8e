import { and, eq, exists, getTableColumns, gt, inArray, notInArray, or, type SQL, sql } from "drizzle-orm";
import type { Quota } from "../../protocol/api/access.ts";
import { SandplaneError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { maxOf, type Need, roomFor, usedOf } from "../db/allowance.ts";
import type { Database } from "../db/database.ts";
import { runners, type SandboxRow, sandboxes, tenants } from "../db/schema.ts";
import { usableBy } from "../runners/runners.ts";
import { LIVE, STARTING } from "./deadlines.ts";

/** A sandbox's row, less what placement fills in. */
export type Unplaced = Omit<SandboxRow, "runnerId" | "isolation" | "enforcement">;

const needOf = ({ millicpus, memoryMb }: Unplaced, sandboxes: 0 | 1): Need => ({ sandboxes, millicpus, memoryMb });
const all = (conditions: Record<string, SQL | undefined>): SQL | undefined => and(...Object.values(conditions));

/** A paused sandbox still holds its memory. */
const needToRun = (row: SandboxRow): Need => ({ ...needOf(row, 0), ...(row.state === "paused" && { memoryMb: 0 }) });

export function needsFilling({ origin, generation }: Pick<SandboxRow, "origin" | "generation">): boolean {
  return generation === 1 && Object.values(origin).some(Boolean);
}

export function startAllowanceMs(row: Pick<SandboxRow, "origin" | "generation">): number {
  return needsFilling(row) ? LIMITS.prepareMs : LIMITS.startMs;
}

function withinQuota(db: Database, row: Unplaced, need: Need): SQL {
  return exists(
    db
      .select({ id: tenants.id })
      .from(tenants)
      .where(and(eq(tenants.id, row.tenantId), all(roomFor(tenants, need)))),
  );
}

/** What a runner must be, in the order in which `no_runner` explains it. */
function runnerNeeds(row: Unplaced): Record<string, SQL | undefined> {
  const reconnecting = and(eq(runners.state, "offline"), gt(runners.expectedUntil, Date.now()));
  const { sandboxes, cpus, memoryMb } = roomFor(runners, needOf(row, 1));
  return {
    "no runner is online: add one with `sandplane runners create`": and(
      usableBy(row.tenantId),
      or(eq(runners.state, "online"), reconnecting),
    ),
    "the runner of the fork's source is not online": row.origin.forkOf
      ? sql`${runners.id} = (SELECT runner_id FROM sandboxes AS source WHERE source.id = ${row.origin.forkOf})`
      : undefined,
    "no online runner has the runnerLabels": sql`NOT EXISTS (
      SELECT key, value FROM json_each(${JSON.stringify(row.runnerLabels)}) EXCEPT SELECT key, value FROM json_each(${runners.labels}))`,
    "no matching runner has room for another sandbox": sandboxes,
    "no matching runner has enough free cpus": cpus,
    "no matching runner has enough free memoryMb": memoryMb,
  };
}

/** Online before reconnecting, the tenant's own before shared, and then the emptiest. */
const BEST_FIRST = sql`${runners.state} != 'online', ${runners.tenantId} IS NULL,
  max(1.0 * ${runners.usedMemoryMb} / ${runners.maxMemoryMb}, 1.0 * ${runners.usedMillicpus} / ${runners.maxMillicpus})`;

/** Quota check, placement and insert in one statement, so concurrent creates cannot pass a limit together. */
export async function admit(db: Database, row: Unplaced): Promise<SandboxRow | undefined> {
  const placed: Record<string, unknown> = {
    runnerId: runners.id,
    isolation: runners.isolation,
    enforcement: runners.enforcement,
  };
  const values = Object.entries(getTableColumns(sandboxes)).map(
    ([key, column]) => sql`${placed[key] ?? sql.param(row[key as keyof Unplaced], column)}`,
  );
  const where = and(withinQuota(db, row, needOf(row, 1)), all(runnerNeeds(row)));
  const [admitted] = await db
    .insert(sandboxes)
    .select(sql`SELECT ${sql.join(values, sql`, `)} FROM ${runners} WHERE ${where} ORDER BY ${BEST_FIRST} LIMIT 1`)
    .onConflictDoNothing()
    .returning();
  return admitted;
}

/** Moves a sandbox that has never run to the best runner not tried yet. */
export async function placeAgain(db: Database, row: SandboxRow): Promise<SandboxRow | undefined> {
  const passedOver = [...row.passedOver, row.runnerId];
  const best = db
    .select({ id: runners.id })
    .from(runners)
    .where(and(all(runnerNeeds(row)), notInArray(runners.id, passedOver)))
    .orderBy(BEST_FIRST)
    .limit(1);
  const ofBest = (column: unknown): SQL => sql`(SELECT ${column} FROM ${runners} WHERE ${runners.id} = ${best})`;
  const [moved] = await db
    .update(sandboxes)
    .set({
      runnerId: sql`${best}`,
      passedOver,
      isolation: ofBest(runners.isolation),
      enforcement: ofBest(runners.enforcement),
      startBy: Date.now() + startAllowanceMs(row),
    })
    .where(and(eq(sandboxes.id, row.id), eq(sandboxes.runnerId, row.runnerId), STARTING, exists(best)))
    .returning();
  return moved;
}

/**
 * Takes cpu and memory for another run of a sandbox whose runner has it stopped or paused at `generation`.
 * If the record has not heard of the stop yet, it still holds them.
 */
export async function readmit(
  db: Database,
  row: SandboxRow,
  generation: number,
  fallback: "stopped" | "paused",
): Promise<SandboxRow | undefined> {
  // A report can change the state after the row was read, so each state has its own condition.
  const fitsFrom = (state: "stopped" | "paused"): SQL | undefined => {
    const need = needToRun({ ...row, state });
    const onRunner = and(eq(runners.id, row.runnerId), all(roomFor(runners, need)));
    const runner = db.select({ id: runners.id }).from(runners).where(onRunner);
    return and(eq(sandboxes.state, state), withinQuota(db, row, need), exists(runner));
  };
  const fits = or(inArray(sandboxes.state, ["starting", "running"]), fitsFrom("stopped"), fitsFrom("paused"));
  const [admitted] = await db
    .update(sandboxes)
    .set({
      state: "starting",
      fallback,
      generation: Math.max(row.generation, generation) + 1,
      startBy: Date.now() + LIMITS.startMs,
    })
    .where(and(eq(sandboxes.id, row.id), eq(sandboxes.generation, row.generation), LIVE, fits))
    .returning();
  return admitted;
}

async function quotaRefusal(db: Database, row: Unplaced, need: Need): Promise<SandplaneError | undefined> {
  const found = await db
    .select({ tenant: tenants, ...roomFor(tenants, need) })
    .from(tenants)
    .where(eq(tenants.id, row.tenantId))
    .get();
  const field = (["sandboxes", "cpus", "memoryMb"] satisfies Array<keyof Quota>).find((name) => !found?.[name]);
  if (!found || !field) return undefined;
  const figures = `${usedOf(found.tenant)[field]} of ${maxOf(found.tenant)[field]} in use`;
  return new SandplaneError("quota_exceeded", `this would pass the tenant's quota of ${field} (${figures})`, { field });
}

/** Why `admit` took nothing. Undefined if the cause has passed. */
export async function whyNotAdmitted(db: Database, row: Unplaced): Promise<SandplaneError | undefined> {
  const overQuota = await quotaRefusal(db, row, needOf(row, 1));
  if (overQuota) return overQuota;
  const needs = Object.entries(runnerNeeds(row));
  const upTo = (index: number): SQL => sql`max(${and(...needs.slice(0, index + 1).map(([, need]) => need))})`;
  const met = await db
    .select(Object.fromEntries(needs.map(([why], index) => [why, upTo(index)])))
    .from(runners)
    .get();
  const why = needs.find(([each]) => !met?.[each])?.[0];
  return why ? new SandplaneError("no_runner", why) : undefined;
}

export async function whyNotReadmitted(db: Database, row: SandboxRow): Promise<SandplaneError> {
  const full = new SandplaneError("no_runner", `the runner of sandbox ${row.id} has no room to start it again`);
  return (await quotaRefusal(db, row, needToRun(row))) ?? full;
}
