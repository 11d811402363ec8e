import { type SQL, sql } from "drizzle-orm";
import { backoffMs, sleep, withDeadline } from "../../protocol/async.ts";
import { type Database, database, disclose } from "../db/database.ts";
import type { Env } from "../env.ts";
import { hasUnwritten, isUnwritten, remove, unwrittenEntries } from "./buffer.ts";
import type { Entry } from "./entry.ts";
import { AUDIT } from "./limits.ts";

export type Background = Pick<ExecutionContext, "waitUntil">;

// Times and not flags, because the request that holds one can be ended without notice.
let gatheringUntil = 0;
let writingUntil = 0;

function rowsOf(entry: Entry): unknown[][] {
  const { id, at, actor, action, sandboxId, target, outcome, code, approvalId, count, details, revision } = entry;
  const rest = [id, at, actor, action, sandboxId, target, outcome, code, approvalId, count, details, revision];
  const own = [entry.tenantId, ...rest, entry.toOwner];
  // The owner's comes first, so that it is the one that stays if the two tenants are the same.
  return entry.toOwner ? [[null, ...rest, false], own] : [own];
}

/** The rows are one JSON value, because D1 binds at most 100. One with no tenant goes to its target's owner. */
function upsert(entries: Entry[]): SQL {
  return sql`INSERT INTO audit
    (tenant_id, id, at, actor, action, sandbox_id, target, outcome, code, approval_id, count, details, revision,
      admin_only)
    SELECT coalesce(
        value ->> 0,
        (SELECT tenant_id FROM tokens WHERE id = value ->> 6),
        (SELECT tenant_id FROM runners WHERE id = value ->> 6),
        (SELECT id FROM tenants WHERE id = value ->> 6)
      ) AS owner,
      value ->> 1, value ->> 2, value ->> 3, value ->> 4, value ->> 5, value ->> 6,
      value ->> 7, value ->> 8, value ->> 9, value ->> 10, value -> 11, value ->> 12, value ->> 13
    FROM json_each(${JSON.stringify(entries.flatMap(rowsOf))}) WHERE owner IS NOT NULL
    ON CONFLICT (tenant_id, id) DO UPDATE SET
      sandbox_id = excluded.sandbox_id, target = excluded.target, outcome = excluded.outcome, code = excluded.code,
      approval_id = excluded.approval_id, count = excluded.count, details = excluded.details,
      revision = excluded.revision, admin_only = excluded.admin_only
    WHERE excluded.revision > revision`;
}

/** Writes all that is buffered now. An entry stays until D1 has it, and writing it twice does no harm. */
export async function flush(db: Database): Promise<void> {
  const entries = unwrittenEntries();
  for (let start = 0; start < entries.length; start += AUDIT.batchEntries) {
    // Some may have been written or withdrawn meanwhile.
    const batch = entries.slice(start, start + AUDIT.batchEntries).filter(isUnwritten);
    if (batch.length === 0) continue;
    const revisions = batch.map(({ revision }) => revision);
    for (const entry of batch) entry.sent = true;
    writingUntil = Date.now() + AUDIT.writeMs;
    try {
      await withDeadline(
        db.run(upsert(batch)),
        AUDIT.writeMs,
        () => new Error("D1 did not take the audit log in time"),
      );
    } finally {
      writingUntil = 0;
    }
    for (const [index, entry] of batch.entries()) if (entry.revision === revisions[index]) remove(entry);
  }
}

async function writeWithRetries(env: Env): Promise<void> {
  const giveUpAt = Date.now() + AUDIT.retryMs;
  await sleep(AUDIT.gatherMs);
  gatheringUntil = 0;
  for (let failures = 0; hasUnwritten() && Date.now() < giveUpAt; await sleep(AUDIT.gatherMs)) {
    if (Date.now() < writingUntil) continue;
    try {
      return await flush(database(env));
    } catch (error) {
      disclose(error);
      writingUntil = Date.now() + backoffMs(failures++, 500, 4000);
    }
  }
}

/** Leaves the writing to this request, after its answer, unless another is about to do it. */
export function writeSoon(env: Env, background: Background): void {
  if (!hasUnwritten() || Date.now() < gatheringUntil) return;
  gatheringUntil = Date.now() + 2 * AUDIT.gatherMs;
  background.waitUntil(writeWithRetries(env));
}
