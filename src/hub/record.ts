import { and, eq, inArray, isNull, lte, notInArray, or, type SQL, sql } from "drizzle-orm";
import type { BatchItem } from "drizzle-orm/batch";
import type { Offers } from "../../protocol/api/runners.ts";
import type { Correction, ExecReport, Hello, Reports, SandboxReport } from "../../protocol/link.ts";
import { toMaxima } from "../db/allowance.ts";
import type { Database } from "../db/database.ts";
import { execs, runners, sandboxes } from "../db/schema.ts";
import { countExecs } from "../usage/record.ts";
import { corrections, missing, type Recorded } from "./reconcile.ts";

type Statement = BatchItem<"sqlite">;

export const RECORDED = {
  id: sandboxes.id,
  state: sandboxes.state,
  generation: sandboxes.generation,
  startedAt: sandboxes.startedAt,
};

/** D1 takes 100 bound values in a statement, so lists go in as one JSON value. */
function rowsOf(values: unknown[]): SQL {
  return sql`json_each(${JSON.stringify(values)})`;
}

const idIn = (ids: string[]): SQL => sql`${sandboxes.id} IN (SELECT value FROM ${rowsOf(ids)})`;
const reported = (field: keyof SandboxReport | keyof ExecReport): SQL => sql.raw(`(report.value ->> '${field}')`);

/** Every statement names the runner, so a runner can report only on its own sandboxes. All can be repeated. */
function sandboxUpdates(
  db: Database,
  runnerId: string,
  reports: SandboxReport[],
  from: "hello" | "report",
): Statement[] {
  const [now, generation] = [Date.now(), reported("generation")];
  // A hello is never late news: if it is behind a finished start, a power cut has made the runner forget that start.
  const current = or(
    lte(sandboxes.generation, generation),
    from === "hello" ? inArray(sandboxes.state, ["running", "paused"]) : undefined,
  );
  const startedAt = sql`coalesce(${sandboxes.startedAt}, ${now})`;
  const failedCreate = sql`${sandboxes.state} != 'deleted' AND ${sandboxes.startedAt} IS NULL`;
  const transitions = {
    running: [
      { state: "running", reason: null, startedAt },
      and(eq(sandboxes.state, "starting"), eq(sandboxes.generation, generation)),
    ],
    paused: [
      { state: "paused", reason: reported("reason"), generation, startedAt },
      and(inArray(sandboxes.state, ["starting", "running", "paused"]), lte(sandboxes.generation, generation)),
    ],
    stopped: [
      {
        state: "stopped",
        reason: reported("reason"),
        generation: sql`max(${sandboxes.generation}, ${generation})`,
        startedAt,
      },
      and(notInArray(sandboxes.state, ["failed", "deleted"]), current),
    ],
    deleted: [
      {
        state: sql`iif(${failedCreate}, 'failed', 'deleted')`,
        idempotencyKey: sql`iif(${failedCreate}, NULL, ${sandboxes.idempotencyKey})`,
        reason: sql`iif(${sandboxes.state} IN ('failed', 'deleted'), ${sandboxes.reason}, ${reported("reason")})`,
        env: {},
        purgedAt: now,
      },
      isNull(sandboxes.purgedAt),
    ],
  } as const;
  return [...Map.groupBy(reports, ({ state }) => state)].map(([state, group]) => {
    const [change, condition] = transitions[state];
    // The unary plus keeps the planner on the primary key.
    const its = and(eq(sandboxes.id, reported("id")), sql`+${sandboxes.runnerId} = ${runnerId}`);
    return db
      .update(sandboxes)
      .set(change)
      .from(sql`${rowsOf(group)} AS report`)
      .where(and(its, condition));
  });
}

function execInsert(db: Database, runnerId: string, reports: ExecReport[]): Statement {
  const fields = [
    "sandboxId",
    "id",
    "command",
    "startedAt",
    "durationMs",
    "end",
    "stdoutBytes",
    "stderrBytes",
  ] as const;
  const latest = (column: { name: string }): SQL => sql.raw(`excluded."${column.name}"`);
  return db
    .insert(execs)
    .select(
      sql`SELECT ${sql.join(fields.map(reported), sql`, `)} FROM ${rowsOf(reports)} AS report
          WHERE (SELECT runner_id FROM sandboxes WHERE id = ${reported("sandboxId")}) = ${runnerId}`,
    )
    .onConflictDoUpdate({
      target: [execs.sandboxId, execs.id],
      set: Object.fromEntries(fields.slice(4).map((field) => [field, latest(execs[field])])),
      setWhere: isNull(execs.end),
    });
}

/** Reads the runner's own rows by `where`. A reported sandbox that has moved on to another runner is deleted for this one. */
async function writeThenRead(
  db: Database,
  runnerId: string,
  reports: SandboxReport[],
  writes: Statement[],
  where: SQL | undefined,
): Promise<Recorded[]> {
  const read = (which: SQL | undefined): Statement => db.select(RECORDED).from(sandboxes).where(which);
  const passedOver = and(
    idIn(reports.map(({ id }) => id)),
    sql`${runnerId} IN (SELECT value FROM json_each(${sandboxes.passedOver}))`,
  );
  const [movedOn, ...rest] = await db.batch([read(passedOver), ...writes, read(where)]);
  return [...rest.at(-1), ...movedOn.map((row: Recorded) => ({ ...row, state: "deleted" }))];
}

export async function recordReports(db: Database, runnerId: string, reports: Reports): Promise<Correction[]> {
  const writes = sandboxUpdates(db, runnerId, reports.sandboxes, "report");
  if (reports.execs.length > 0)
    writes.push(countExecs(db, runnerId, reports.execs), execInsert(db, runnerId, reports.execs));
  const named = and(idIn(reports.sandboxes.map(({ id }) => id)), sql`+${sandboxes.runnerId} = ${runnerId}`);
  return corrections(reports.sandboxes, await writeThenRead(db, runnerId, reports.sandboxes, writes, named));
}

/** Gives up on sandboxes that can no longer be reached, and on their running execs. */
export function abandon(db: Database, which: SQL | undefined, reason: string): [Statement, Statement] {
  const ids = db.select({ id: sandboxes.id }).from(sandboxes).where(which);
  return [
    db
      .update(execs)
      .set({ end: { reason: "lost", message: reason } })
      .where(and(inArray(execs.sandboxId, ids), isNull(execs.end))),
    db
      .update(sandboxes)
      .set({ state: "failed", reason, env: {} })
      .where(and(which, notInArray(sandboxes.state, ["failed", "deleted"]))),
  ];
}

/** Makes the record and the runner's inventory agree, and only then opens the runner for placement. */
export async function recordHello(db: Database, runnerId: string, hello: Hello): Promise<Correction[]> {
  const unpurged = and(eq(sandboxes.runnerId, runnerId), isNull(sandboxes.purgedAt));
  const writes = sandboxUpdates(db, runnerId, hello.sandboxes, "hello");
  const record = await writeThenRead(db, runnerId, hello.sandboxes, writes, unpurged);
  const { isolation, enforcement, offers, capacity } = hello;
  await db.batch([
    ...abandon(db, idIn(missing(hello.sandboxes, record)), "its runner no longer has it"),
    db
      .update(runners)
      .set({
        state: "online",
        isolation,
        enforcement,
        offers,
        connectedAt: Date.now(),
        expectedUntil: null,
        ...toMaxima(capacity),
      })
      .where(and(eq(runners.id, runnerId), notInArray(runners.state, ["revoked", "removed"]))),
  ]);
  return corrections(hello.sandboxes, record);
}

export async function recordOffers(db: Database, runnerId: string, offers: Offers): Promise<null> {
  await db.update(runners).set({ offers }).where(eq(runners.id, runnerId));
  return null;
}

export async function recordOffline(db: Database, runnerId: string, expectedUntil: number): Promise<void> {
  await db
    .update(runners)
    .set({ state: "offline", expectedUntil })
    .where(and(eq(runners.id, runnerId), eq(runners.state, "online")));
}
