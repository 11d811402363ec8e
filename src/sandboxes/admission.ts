import { and, eq, exists, getTableColumns, inArray, notInArray, or, type SQL, type SQLWrapper, sql } from "drizzle-orm";
import type { Quota } from "../../protocol/api/access.ts";
import { SandplaneError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { overBudget, ROOM_RETRY_MS } from "../../protocol/usage.ts";
import { maxOf, type Need, roomFor, usedOf } from "../db/allowance.ts";
import type { Database } from "../db/database.ts";
import { runners, type SandboxRow, sandboxes, tenants } from "../db/schema.ts";
import { LIVE, STARTING } from "./deadlines.ts";
import { BEST_FIRST, fitsRunner, placedColumns, runnerNeeds } from "./placement.ts";

/** A sandbox's row, less what placement fills in. */
export type Unplaced = Omit<SandboxRow, "runnerId" | "isolation" | "enforcement" | "image" | "fallbackReason">;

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

/** A start at another service has an upload to wait for. */
function startByOn(isolation: SQLWrapper, usual: number): SQL {
  return sql`max(${usual}, iif(${isolation} = 'e2b', ${Date.now() + LIMITS.remoteStartMs}, 0))`;
}

function withinQuota(db: Database, row: Unplaced, need: Need): SQL {
  return exists(
    db
      .select({ id: tenants.id })
      .from(tenants)
      .where(and(eq(tenants.id, row.tenantId), all(roomFor(tenants, need)))),
  );
}

/** Quota check, placement and insert in one statement, so concurrent creates cannot pass a limit together. */
export async function admit(db: Database, row: Unplaced): Promise<SandboxRow | undefined> {
  const placed: Record<string, SQL> = { ...placedColumns(row), startBy: startByOn(runners.isolation, row.startBy) };
  const values = Object.entries(getTableColumns(sandboxes)).map(
    ([key, column]) => sql`${placed[key] ?? sql.param(row[key as keyof Unplaced], column)}`,
  );
  const where = and(withinQuota(db, row, needOf(row, 1)), fitsRunner(row));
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
    .where(and(fitsRunner(row), notInArray(runners.id, passedOver)))
    .orderBy(BEST_FIRST)
    .limit(1);
  const [moved] = await db
    .update(sandboxes)
    .set({
      ...placedColumns(row),
      passedOver,
      startBy: startByOn(runners.isolation, Date.now() + startAllowanceMs(row)),
    })
    .from(runners)
    .where(and(eq(sandboxes.id, row.id), eq(sandboxes.runnerId, row.runnerId), STARTING, eq(runners.id, best)))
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
      startBy: startByOn(sandboxes.isolation, Date.now() + LIMITS.startMs),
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
  return overBudget(field, figures, ROOM_RETRY_MS);
}

/** Why `admit` took nothing. Undefined if the cause has passed. */
export async function whyNotAdmitted(db: Database, row: Unplaced): Promise<SandplaneError | undefined> {
  const overQuota = await quotaRefusal(db, row, needOf(row, 1));
  if (overQuota) return overQuota;
  const needs = runnerNeeds(row);
  const firstUnmet = sql.join(
    needs.flatMap(([, need], index) => (need ? sql`WHEN (${need}) IS NOT TRUE THEN ${sql.raw(`${index}`)}` : [])),
    sql` `,
  );
  // The runner that meets the most needs, in their order, says which one nobody meets.
  const furthest = sql<number | null>`max(CASE ${firstUnmet} ELSE ${sql.raw(`${needs.length}`)} END)`;
  const [why, , field] = needs[(await db.select({ furthest }).from(runners).get())?.furthest ?? 0] ?? [];
  return why ? new SandplaneError("no_runner", why, field ? { field } : {}) : undefined;
}

export async function whyNotReadmitted(db: Database, row: SandboxRow): Promise<SandplaneError> {
  const full = new SandplaneError("no_runner", `the runner of sandbox ${row.id} has no room to start it again`);
  return (await quotaRefusal(db, row, needToRun(row))) ?? full;
}
