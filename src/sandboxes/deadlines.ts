import { and, eq, lte, type SQL, sql } from "drizzle-orm";
import type { SQLiteUpdateSetSource } from "drizzle-orm/sqlite-core";
import type { Database } from "../db/database.ts";
import { type SandboxRow, sandboxes } from "../db/schema.ts";

// SQLite uses a partial index only for a query that spells out the same constants.
export const NOT_DELETED: SQL = sql`${sandboxes.state} != 'deleted'`;
export const LIVE: SQL = sql`${sandboxes.state} NOT IN ('failed', 'deleted')`;
export const STARTING: SQL = sql`${sandboxes.state} = 'starting'`;

/** A sandbox that has run before holds files, so it goes back to how it was. A failed create frees its key for a retry. */
export function startGivenUp(reason: string): SQLiteUpdateSetSource<typeof sandboxes> {
  const neverRan = sql`${sandboxes.startedAt} IS NULL`;
  return {
    reason,
    state: sql`${sandboxes.fallback}`,
    // A resume that did not happen leaves the earlier run, whose reports must still count.
    generation: sql`${sandboxes.generation} - (${sandboxes.fallback} = 'paused')`,
    idempotencyKey: sql`iif(${neverRan}, NULL, ${sandboxes.idempotencyKey})`,
  };
}

export function isOverdue({ state, startBy, expiresAt }: SandboxRow, now: number): boolean {
  return (state === "starting" && startBy <= now) || (state !== "deleted" && (expiresAt ?? Infinity) <= now);
}

/**
 * Ends starts that took too long and sandboxes past their TTL, whether or not their runners are there.
 * Hubs call it by alarm, and so does anything that is about to show or rely on an overdue row.
 */
export async function applyDeadlines(db: Database): Promise<void> {
  const now = Date.now();
  const expired = and(NOT_DELETED, lte(sandboxes.expiresAt, now));
  await db.batch([
    db
      .update(sandboxes)
      .set(startGivenUp("its runner did not start it in time"))
      .where(and(STARTING, lte(sandboxes.startBy, now))),
    // Its runner pauses it, and reports that.
    db
      .update(sandboxes)
      .set({ ttlMs: null, expiresAt: null })
      .where(and(expired, eq(sandboxes.onTtl, "pause"))),
    db.update(sandboxes).set({ state: "deleted", reason: "its ttlMs ran out", env: {} }).where(expired),
  ]);
}
