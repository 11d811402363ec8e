import { and, eq, gt, inArray, lte, or, sql } from "drizzle-orm";
import { partialTail, toHex, toText } from "../../protocol/bytes.ts";
import { canonical } from "../../protocol/canonical.ts";
import { SandplaneError } from "../../protocol/errors.ts";
import { newId } from "../../protocol/ids.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { actorOf, type Caller } from "../access/caller.ts";
import { sha256 } from "../access/secrets.ts";
import { type ApprovalRow, approvals } from "../db/tables/policy.ts";
import { isGated } from "../policy/policy.ts";
import { settingsOf } from "../policy/settings.ts";
import { findSandbox, rememberedAddress } from "../sandboxes/lookup.ts";
import { finishStart } from "../sandboxes/start.ts";
import { PENDING } from "./approvals.ts";
import { announce } from "./webhook.ts";

/** Something that a caller wants done. */
export interface Act {
  action: string;
  /** What an approver is shown. With a time as `until`, it can be repeated up to then, even past the approval's expiry. */
  request: Record<string, unknown>;
  /** What must be the same too, but is not stored. */
  unshown?: unknown;
  bytes?: Uint8Array | undefined;
  /** Under this key, sending it again has no further effect, so a retry needs no second approval. */
  repeatKey?: string | undefined;
}

async function describeBytes(bytes: Uint8Array): Promise<object> {
  const start = bytes.subarray(0, LIMITS.approvalShownBytes);
  const digest = toHex(new Uint8Array(await crypto.subtle.digest("SHA-256", bytes)));
  const text = toText(start.subarray(0, start.length - partialTail(start)));
  return { bytes: bytes.length, sha256: digest, text, truncated: start.length < bytes.length };
}

async function ask(
  caller: Caller,
  asked: Pick<ApprovalRow, "hash" | "action" | "sandboxId" | "request">,
): Promise<string> {
  const { db, tenantId } = caller;
  const open = and(eq(approvals.hash, asked.hash), inArray(approvals.state, ["pending", "approved"]));
  const waiting = and(
    eq(approvals.tenantId, tenantId),
    PENDING,
    gt(approvals.expiresAt, Date.now()),
    eq(approvals.askedBy, actorOf(caller)),
  );
  const [, [earlier], [count]] = await db.batch([
    db
      .update(approvals)
      .set({ state: "expired" })
      .where(and(open, lte(approvals.expiresAt, Date.now()))),
    db.select({ id: approvals.id }).from(approvals).where(open),
    db.select({ waiting: sql<number>`count(*)` }).from(approvals).where(waiting),
  ]);
  if (earlier) return earlier.id;
  if ((count?.waiting ?? 0) >= LIMITS.pendingApprovals)
    throw new SandplaneError("rate_limited", `a token has at most ${LIMITS.pendingApprovals} approvals waiting`);
  const settings = await settingsOf(caller);
  const times = { createdAt: Date.now(), expiresAt: Date.now() + settings.approvalMs };
  const values = { id: newId("ap"), tenantId, askedBy: actorOf(caller), state: "pending" as const, ...asked, ...times };
  const [row] = await db.insert(approvals).values(values).onConflictDoNothing().returning();
  if (!row) return ask(caller, asked);
  announce(caller, settings, row);
  return row.id;
}

/** Uses up an approval of this very request from this very token, or asks for one and throws. */
export async function requireApproval(caller: Caller, sandboxId: string | null, act: Act): Promise<void> {
  const { action, unshown, bytes, repeatKey } = act;
  const request = { ...act.request, ...(bytes && { input: await describeBytes(bytes) }) };
  const hash = await sha256(canonical([actorOf(caller), action, sandboxId, request, unshown]));
  const current = gt(approvals.expiresAt, Date.now());
  const approved = and(eq(approvals.state, "approved"), current);
  // A retry expires too, because the first try may have failed, and then the retry is what runs.
  const lasting = Date.parse(`${act.request.until}`) > Date.now() ? undefined : current;
  const usable = repeatKey === undefined ? approved : or(approved, and(eq(approvals.usedFor, repeatKey), lasting));
  const [used] = await caller.db
    .update(approvals)
    .set({ state: "used", usedFor: repeatKey })
    .where(and(eq(approvals.hash, hash), usable))
    .returning({ id: approvals.id });
  if (used) return caller.note?.({ approvalId: used.id });
  const approvalId = await ask(caller, { hash, action, sandboxId, request });
  throw new SandplaneError(
    "approval_required",
    `this needs approval ${approvalId}: once it is given, send the same request again`,
    { approvalId },
  );
}

export async function needsApproval(caller: Caller, sandboxId: string): Promise<boolean> {
  // A first start can still move to the host backend, which lowers the tier.
  const placed =
    rememberedAddress(caller, sandboxId) ?? (await finishStart(caller, await findSandbox(caller, sandboxId)));
  return isGated(caller, placed);
}

/** Call before anything that runs in a sandbox, feeds a process or writes, and before that wakes the sandbox. */
export async function gate(caller: Caller, sandboxId: string, act: Act): Promise<void> {
  if (await needsApproval(caller, sandboxId)) await requireApproval(caller, sandboxId, act);
}
