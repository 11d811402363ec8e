import { and, desc, eq, sql } from "drizzle-orm";
import type { Page } from "../../protocol/api/common.ts";
import type { ExecSummary } from "../../protocol/api/execs.ts";
import { withDeadline } from "../../protocol/async.ts";
import { hasCode, SandplaneError } from "../../protocol/errors.ts";
import type { ExecRef, ExecReport } from "../../protocol/link.ts";
import type { Caller } from "../access/caller.ts";
import { execs } from "../db/schema.ts";
import { type PageRequest, page } from "../http/paging.ts";
import { RunnerClient } from "../hub/client.ts";
import { addressOf } from "../sandboxes/lookup.ts";
import { viewSummary } from "./view.ts";

const FLUSH_MS = 2000;

/** The record keeps an exec's end for longer than its runner does. Rethrows any other failure. */
export async function recordedAfter(error: unknown, caller: Caller, { sandboxId, id }: ExecRef): Promise<ExecReport> {
  const where = and(eq(execs.sandboxId, sandboxId), eq(execs.id, id));
  const row = hasCode(error, "not_found") ? await caller.db.select().from(execs).where(where).get() : undefined;
  if (!row?.end) throw error;
  return row;
}

export async function listExecs(caller: Caller, sandboxId: string, query: PageRequest): Promise<Page<ExecSummary>> {
  const [, startedAt, id] = /^(\d{1,16}):(.+)$/.exec(query.cursor ?? "") ?? [];
  if (query.cursor && !id) throw new SandplaneError("invalid", "cursor: must be the nextCursor of an earlier page");
  const address = await addressOf(caller, sandboxId);
  // Reports are batched, so ask for the latest. Without the runner, the record is the best that is known.
  const flushed = new RunnerClient(caller.env, address.runnerId, undefined, caller.tenantId).attempt(
    "reports.flush",
    null,
  );
  await withDeadline(flushed, FLUSH_MS, () => new Error("late")).catch(() => {});
  const past = id ? sql`(${execs.startedAt}, ${execs.id}) < (${Number(startedAt)}, ${id})` : undefined;
  const rows = caller.db
    .select()
    .from(execs)
    .where(and(eq(execs.sandboxId, sandboxId), past));
  const newestFirst = rows.orderBy(desc(execs.startedAt), desc(execs.id));
  return page(
    newestFirst,
    query,
    (row) => viewSummary(address, row),
    (row) => `${row.startedAt}:${row.id}`,
  );
}
