import { and, desc, eq, gt, type SQL, sql } from "drizzle-orm";
import type { Approval, ApprovalState, ApprovalsQuery, Decision } from "../../protocol/api/approvals.ts";
import type { Page } from "../../protocol/api/common.ts";
import { backoffMs, sleep } from "../../protocol/async.ts";
import { SandplaneError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { actorOf, type Caller } from "../access/caller.ts";
import { lineageOf } from "../access/tokens.ts";
import { approvals } from "../db/tables/policy.ts";
import { page, pastCursor } from "../http/paging.ts";
import { hasScope, requireIndependent } from "../policy/policy.ts";
import { settingsOf } from "../policy/settings.ts";
import { viewApproval } from "./view.ts";
import { announce } from "./webhook.ts";

/** Spelled out, for the partial index. */
export const PENDING: SQL = sql`${approvals.state} = 'pending'`;

/** The hints choose the index: few approvals are current, however many were left pending. */
export function inState(state: ApprovalState): SQL | undefined {
  const current = gt(approvals.expiresAt, Date.now());
  if (state === "pending") return and(sql`likelihood(${PENDING}, 0.9)`, sql`likelihood(${current}, 0.0001)`);
  if (state !== "expired") return and(eq(approvals.state, state), state === "approved" ? current : undefined);
  return sql`iif(${approvals.state} IN ('pending', 'approved'), NOT ${current}, ${approvals.state} = 'expired')`;
}

export function listApprovals({ db, tenantId }: Caller, query: ApprovalsQuery): Promise<Page<Approval>> {
  const where = and(
    eq(approvals.tenantId, tenantId),
    query.state && inState(query.state),
    query.sandboxId === undefined ? undefined : eq(approvals.sandboxId, query.sandboxId),
    pastCursor(approvals.id, query),
  );
  return page(db.select().from(approvals).where(where).orderBy(desc(approvals.id)), query, viewApproval);
}

/** For an approver, and for the token that asked. */
export async function getApproval(caller: Caller, id: string, wait = false): Promise<Approval> {
  const own = hasScope(caller, "approvals") ? undefined : eq(approvals.askedBy, actorOf(caller));
  const until = wait ? Date.now() + LIMITS.longPollMs : 0;
  for (let attempt = 0; ; attempt++) {
    const row = await caller.db
      .select()
      .from(approvals)
      .where(and(eq(approvals.id, id), eq(approvals.tenantId, caller.tenantId), own))
      .get();
    if (!row) throw new SandplaneError("not_found", `there is no approval ${id}`);
    const approval = viewApproval(row);
    if (approval.state !== "pending" || Date.now() >= until || caller.signal.aborted) return approval;
    await sleep(backoffMs(attempt, 100, 1000));
  }
}

export async function decide(caller: Caller, id: string, { decision }: Decision): Promise<Approval> {
  const { askedBy } = await getApproval(caller, id);
  // Withdrawing one's own request harms nobody.
  if (decision === "approve") requireIndependent(askedBy, await lineageOf(caller));
  const settings = await settingsOf(caller);
  const [state, now] = [decision === "approve" ? ("approved" as const) : ("denied" as const), Date.now()];
  const [row] = await caller.db
    .update(approvals)
    .set({ state, decidedBy: actorOf(caller), decidedAt: now, expiresAt: now + settings.approvalMs })
    .where(and(eq(approvals.id, id), inState("pending")))
    .returning();
  if (!row)
    throw new SandplaneError(
      "conflict",
      `approval ${id} is no longer pending: it is ${(await getApproval(caller, id)).state}`,
    );
  announce(caller, settings, row);
  return viewApproval(row);
}
