import { Cache } from "../cache.ts";
import { add, revise } from "./buffer.ts";
import type { Entry } from "./entry.ts";
import { AUDIT } from "./limits.ts";

const recent = new Cache<Entry>();
const distinctBySource = new Cache<{ count: number }>();

function keyOf({ tenantId, actor, action, sandboxId, target, code, approvalId, details }: Entry): string {
  return JSON.stringify([tenantId, actor, action, sandboxId, target, code, approvalId, details]);
}

function hasRoom(source: string): boolean {
  const seen = distinctBySource.get(source) ?? { count: 0 };
  if (seen.count === 0) distinctBySource.set(source, seen, Date.now() + AUDIT.repeatMs);
  return seen.count++ < AUDIT.distinctRefusals;
}

/**
 * A refusal costs its asker nothing, so repeats are counted, and so is the excess of a flood that varies.
 * The flood is that of the actor, or of `bySandbox` if that is what was refused.
 */
export function addRefusal(refusal: Entry, bySandbox: string | null = null): void {
  const entry =
    recent.get(keyOf(refusal)) || hasRoom(bySandbox ?? refusal.actor)
      ? refusal
      : { ...refusal, sandboxId: bySandbox, target: null, approvalId: null, details: { various: true } };
  const key = keyOf(entry);
  const first = recent.get(key);
  if (first) {
    first.count += entry.count;
    revise(first);
  } else if (add(entry)) recent.set(key, entry, Date.now() + AUDIT.repeatMs);
}
