import { and, eq, inArray, isNotNull, isNull, lt, sql } from "drizzle-orm";
import { LIMITS } from "../../protocol/limits.ts";
import { HOUR_MS } from "../../protocol/usage.ts";
import type { Database } from "../db/database.ts";
import { execs, type RunnerRow, runners, sandboxes } from "../db/schema.ts";
import { approvals } from "../db/tables/policy.ts";
import { usage } from "../db/tables/usage.ts";
import { USAGE_RETENTION_MS } from "../usage/record.ts";
import { mustBeRemoved } from "./reconcile.ts";
import { RECORDED } from "./record.ts";

const PRUNE_ROWS = 1000;
const PRUNE_ROUNDS = 50;

export function standingOf(
  db: Database,
  runnerId: string,
): Promise<Pick<RunnerRow, "state" | "revokedAt"> | undefined> {
  return db
    .select({ state: runners.state, revokedAt: runners.revokedAt })
    .from(runners)
    .where(eq(runners.id, runnerId))
    .get();
}

/** Deletes that the runner has not confirmed. */
export async function pendingRemovals(db: Database, runnerId: string): Promise<string[]> {
  const ended = inArray(sandboxes.state, ["deleted", "failed"]);
  const rows = await db
    .select(RECORDED)
    .from(sandboxes)
    .where(and(eq(sandboxes.runnerId, runnerId), isNull(sandboxes.purgedAt), ended));
  return rows.filter(mustBeRemoved).map(({ id }) => id);
}

/** In small steps, because D1 runs one statement at a time for everybody. */
export async function pruneHistory(db: Database): Promise<void> {
  const cutoff = Date.now() - LIMITS.historyRetentionMs;
  const rowid = sql`rowid`;
  for (let round = 0; round < PRUNE_ROUNDS; round++) {
    const oldExecs = db
      .select({ rowid })
      .from(execs)
      .where(and(lt(execs.startedAt, cutoff), isNotNull(execs.end)));
    const oldSandboxes = db.select({ rowid }).from(sandboxes).where(lt(sandboxes.purgedAt, cutoff));
    const oldApprovals = db.select({ rowid }).from(approvals).where(lt(approvals.expiresAt, cutoff));
    const oldUsage = db
      .select({ rowid })
      .from(usage)
      .where(lt(usage.hour, Date.now() - USAGE_RETENTION_MS - HOUR_MS));
    const results = await db.batch([
      db.delete(usage).where(inArray(rowid, oldUsage.limit(PRUNE_ROWS))),
      db.delete(execs).where(inArray(rowid, oldExecs.limit(PRUNE_ROWS))),
      db.delete(approvals).where(inArray(rowid, oldApprovals.limit(PRUNE_ROWS))),
      db.delete(sandboxes).where(inArray(rowid, oldSandboxes.limit(PRUNE_ROWS))),
    ]);
    if (results.every(({ meta }) => meta.changes < PRUNE_ROWS)) return;
  }
}
