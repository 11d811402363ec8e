// The tables are those of `migrations/0004_summaries.sql`. All times here are D1's, so no two clocks are compared.
import type { Change } from "../../protocol/api/changes.ts";
import { LIMITS } from "../../protocol/limits.ts";

export type ChangeRow = Change & { position: number; owner: string | null };

export interface Reading {
  /** Null if some of those that were asked for may be missing. */
  changes: ChangeRow[] | null;
  /** Where the next reading starts. */
  position: number;
}

const PAGE = 1000;
const RESUME_S = LIMITS.feedResumeMs / 1000;
const STREAM_S = LIMITS.feedStreamMs / 1000;

const ago = (seconds: number): string => `(unixepoch() - ${seconds}) * 1000000`;

/** Later changes come after it, even if the clock steps back a little. */
const HEAD = `max(${ago(5)}, coalesce((SELECT max(position) FROM changes WHERE tenant_id = ?1), 0))`;

/** It goes past the need by a stream, so that many listeners together write it no more often than one. */
const LISTEN = `INSERT INTO listeners VALUES (?1, ${HEAD}, unixepoch() + ${RESUME_S + 2 * STREAM_S})
  ON CONFLICT DO UPDATE SET since = iif(until > unixepoch(), since, excluded.since), until = excluded.until
  WHERE until < excluded.until - ${STREAM_S}`;

const PRUNE = `DELETE FROM changes WHERE tenant_id = ?1 AND position IN (
  SELECT position FROM changes WHERE tenant_id = ?1 AND position < ${ago(RESUME_S + STREAM_S)} LIMIT ${50 * PAGE})`;

const BOUNDS = `SELECT max(since, ${HEAD}) AS head, ?2 BETWEEN max(since, ${ago(RESUME_S)}) AND ${ago(-STREAM_S)} AS whole
  FROM listeners WHERE tenant_id = ?1`;

const AFTER = `SELECT position, kind, id, sandbox_id AS sandboxId, state, owner FROM changes
  WHERE tenant_id = ?1 AND position > ?2 ORDER BY position LIMIT ${PAGE}`;

/** Has the tenant's changes noted for one stream, and for long enough after it to resume. */
export async function listen(db: D1Database, tenantId: string): Promise<void> {
  await db.batch([LISTEN, PRUNE].map((query) => db.prepare(query).bind(tenantId)));
}

export async function readAfter(db: D1Database, tenantId: string, after: number | null): Promise<Reading> {
  const [bounds, rows] = await db.batch([BOUNDS, AFTER].map((query) => db.prepare(query).bind(tenantId, after)));
  const { head, whole } = (bounds as D1Result).results[0] as { head: number; whole: number | null };
  if (after === null || !whole) return { changes: null, position: head };
  const changes = (rows as D1Result<ChangeRow>).results;
  return { changes, position: changes[PAGE - 1]?.position ?? Math.max(after, head) };
}
