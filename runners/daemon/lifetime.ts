import type { Lifetime } from "../../protocol/link.ts";
import type { SandboxRecord } from "./store.ts";

/** Timers stand still while a host sleeps and overflow after 24 days, so long waits are taken in steps. */
const LONGEST_TIMER_MS = 60_000;
const SHORTEST_TIMER_MS = 50;

export function lifetime({ idleMs, expiresInMs, onTtl }: Partial<Lifetime>): Partial<SandboxRecord> {
  return {
    ...(onTtl && { onTtl }),
    ...(idleMs !== undefined && { idleMs }),
    ...(expiresInMs !== undefined && { expiresAt: expiresInMs === null ? null : Date.now() + expiresInMs }),
  };
}

/** A removal that failed is always due again. */
export function isOverdue({ state, expiresAt }: SandboxRecord): boolean {
  return state === "deleted" || (expiresAt ?? Infinity) <= Date.now();
}

export function idleLeftMs({ state, idleMs }: SandboxRecord, idleForMs: number): number {
  return state === "running" && idleMs > 0 ? idleMs - idleForMs : Infinity;
}

/** When to look at a sandbox's TTL and idle limit next. Undefined if neither can run out. */
export function nextCheckMs(record: SandboxRecord, idleForMs: number): number | undefined {
  if (!record.slot) return undefined;
  const untilExpiry = record.state === "deleted" ? LONGEST_TIMER_MS : (record.expiresAt ?? Infinity) - Date.now();
  const wait = Math.min(untilExpiry, idleLeftMs(record, idleForMs));
  return wait === Infinity ? undefined : Math.max(SHORTEST_TIMER_MS, Math.min(wait, LONGEST_TIMER_MS));
}
