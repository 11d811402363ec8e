import { and, asc, type Column, desc, eq, gt, gte, lt, type SQL, sql } from "drizzle-orm";
import type { AuditEntry, AuditExportQuery, AuditFilter, AuditQuery } from "../../protocol/api/audit.ts";
import type { Page } from "../../protocol/api/common.ts";
import { toBytes } from "../../protocol/bytes.ts";
import type { Caller } from "../access/caller.ts";
import { findTenant } from "../access/tenants.ts";
import { disclose, isoTime } from "../db/database.ts";
import { type AuditRow, audit } from "../db/tables/audit.ts";
import { page } from "../http/paging.ts";
import { streamResponse } from "../http/stream.ts";
import { hasScope } from "../policy/policy.ts";
import { settingsOf } from "../policy/settings.ts";
import { idFrom } from "./entry.ts";
import { AUDIT } from "./limits.ts";
import { flush } from "./writer.ts";

export const JSON_LINES = "application/jsonl";

/** The ids from `first` up to, and without, `end`. SQLite takes one bound on each side from an index. */
interface Selection {
  where: SQL | undefined;
  first: string;
  end: string;
}

function view({ id, at, revision: _, adminOnly: __, ...rest }: AuditRow): AuditEntry {
  return { id, time: isoTime(at), ...rest };
}

/** Without the hint, SQLite reads the tenant's whole log by the primary key. */
const is = (column: Column, value: string | undefined): SQL | undefined =>
  value === undefined ? undefined : sql`likelihood(${eq(column, value)}, 0.001)`;

async function select(caller: Caller, filter: AuditFilter): Promise<Selection> {
  const { since, until, actor, action, sandboxId, outcome } = filter;
  const tenantId = filter.tenantId === undefined ? caller.tenantId : (await findTenant(caller, filter.tenantId)).id;
  // A database that takes no writes must still show what it has.
  const [{ auditRetentionMs }] = await Promise.all([
    settingsOf({ ...caller, tenantId }),
    flush(caller.db).catch(disclose),
  ]);
  return {
    where: and(
      eq(audit.tenantId, tenantId),
      hasScope(caller, "admin") ? undefined : eq(audit.adminOnly, false),
      is(audit.actor, actor),
      is(audit.action, action),
      is(audit.sandboxId, sandboxId),
      is(audit.outcome, outcome),
      // Spelled out, for the partial index.
      outcome && outcome !== "ok" ? sql`${audit.outcome} != 'ok'` : undefined,
    ),
    // Pruning waits for a runner's alarm, and the retention holds without one.
    first: idFrom(Math.max(Date.now() - auditRetentionMs, since ? Date.parse(since) : 0)),
    // Isolates' clocks differ a little.
    end: idFrom(until ? Date.parse(until) : Date.now() + 1000),
  };
}

export async function listAudit(caller: Caller, query: AuditQuery): Promise<Page<AuditEntry>> {
  const { where, first, end } = await select(caller, query);
  const before = query.cursor && query.cursor < end ? query.cursor : end;
  const within = and(where, gte(audit.id, first), lt(audit.id, before));
  return page(caller.db.select().from(audit).where(within).orderBy(desc(audit.id)), query, view);
}

/** Oldest first, up to when it was asked for, so that it ends even while the log grows. */
export async function exportAudit(caller: Caller, query: AuditExportQuery): Promise<Response> {
  const { where, first, end } = await select(caller, query);
  const stopped = new AbortController();
  return streamResponse(caller, { "content-type": JSON_LINES }, { close: () => stopped.abort() }, async (write) => {
    let after: string | undefined = query.after && query.after > first ? query.after : first;
    while (after) {
      stopped.signal.throwIfAborted();
      const rows: AuditRow[] = await caller.db
        .select()
        .from(audit)
        .where(and(where, gt(audit.id, after), lt(audit.id, end)))
        .orderBy(asc(audit.id))
        .limit(AUDIT.exportPage);
      if (rows.length > 0) await write(toBytes(rows.map((row) => `${JSON.stringify(view(row))}\n`).join("")));
      after = rows[AUDIT.exportPage - 1]?.id;
    }
  });
}
