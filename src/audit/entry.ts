import { newId } from "../../protocol/ids.ts";
import type { AuditRow } from "../db/tables/audit.ts";

/** What is known of an act before its outcome. Text from a request must have been through `details.ts`. */
export type Facts = Partial<Pick<AuditRow, "sandboxId" | "target" | "approvalId" | "details">>;

export interface Entry extends Omit<AuditRow, "adminOnly"> {
  /** It goes in the log of the tenant that its target is, or belongs to. In any other, only admins see it. */
  toOwner: boolean;
  /** A write has taken it, so D1 may have it. */
  sent: boolean;
}

export type Draft = Pick<Entry, "tenantId" | "actor" | "action" | "outcome"> &
  Partial<Pick<Entry, "at" | "code" | "count" | "toOwner">> &
  Facts;

const SERIALS = 36 ** 4;
let serial = 0;
let isolate: string | undefined;

/** Sorts before every entry of that time or later, and after all earlier ones. */
export function idFrom(at: number): string {
  return `au${Math.max(0, at).toString(36).padStart(9, "0")}`;
}

export function newEntry(draft: Draft): Entry {
  const { tenantId, actor, action, outcome, at = Date.now(), code = null, count = 1, toOwner = false } = draft;
  const { sandboxId = null, target = null, approvalId = null, details = {} } = draft;
  isolate ??= newId("au").slice(-10);
  // A Worker's clock stands still between I/O, so a serial keeps the order within a millisecond.
  serial = (serial + 1) % SERIALS;
  const id = idFrom(at) + serial.toString(36).padStart(4, "0") + isolate;
  // biome-ignore format: one literal gives every entry the same shape
  return {
    tenantId, id, at, actor, action, sandboxId, target, outcome, code, approvalId, count, details,
    revision: 0, toOwner, sent: false,
  };
}
