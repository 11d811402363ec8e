import { z } from "zod";
import { Name } from "./api/common.ts";
import type { Metrics } from "./api/usage.ts";
import { SandplaneError } from "./errors.ts";

export const HOUR_MS = 3_600_000;
export const DAY_MS = 24 * HOUR_MS;
export const USAGE_BATCH = 1000;
/** A connected runner reports even the least use within this time. */
export const SLOWEST_REPORT_MS = 5 * 60_000;

/** Nobody knows when a delete or a stop will make room, so this is no more than a pace for asking again. */
export const ROOM_RETRY_MS = 60_000;

export const floorTo = (unitMs: number, time: number): number => Math.floor(time / unitMs) * unitMs;

export const MOST_AMOUNT = 1e13;
const Amount = z.number().min(0).max(MOST_AMOUNT);
const Moment = z.int().min(0).max(8e15);

/** What one sandbox used within one hour. Without `actor`, it goes to whoever created the sandbox. */
export const UsageEntry = z.object({
  sandboxId: Name,
  actor: Name.optional(),
  at: Moment,
  cpuMs: Amount,
  memoryMbSeconds: Amount,
});
export type UsageEntry = z.infer<typeof UsageEntry>;

/** A batch counts only if its `sequence` is the runner's highest yet. `sentAt` shows how wrong the runner's clock is. */
export const UsageBatch = z.object({ sequence: Moment, sentAt: Moment, entries: z.array(UsageEntry).max(USAGE_BATCH) });
export type UsageBatch = z.infer<typeof UsageBatch>;

/** Where a tenant stands with its cpu budget. */
export interface CpuAllowance {
  limitMs: number;
  leftMs: number;
  resetsInMs: number;
}

/** Who starts an exec, and their budgets. The runner applies them, for only it can tell a new exec from a repeat. */
export interface Payer {
  tenantId: string;
  actor: string;
  execs?: { limit: number; elsewhere: number } | undefined;
  cpu?: CpuAllowance | undefined;
}

export function overBudget(field: string, figures: string, retryAfterMs: number): SandplaneError {
  const message = `this would pass the tenant's quota of ${field} (${figures})`;
  return new SandplaneError("quota_exceeded", message, { field, retryAfterMs });
}

export function spentCpu(cpu: CpuAllowance | undefined): SandplaneError | undefined {
  if (!cpu || cpu.leftMs > 0) return undefined;
  const figures = `${Math.round(cpu.limitMs - cpu.leftMs) / 1000} of ${cpu.limitMs / 1000} used since 00:00 UTC`;
  return overBudget("cpuSecondsPerDay", figures, cpu.resetsInMs);
}

/** One run's counters. Its cpu time counts from the guest's start. */
export const Reading = z.object({ cpuMs: Amount, memoryBytes: Amount, pids: z.int().min(0) });
export type Reading = z.infer<typeof Reading>;

export type Measured = Omit<Metrics, "limits">;

export function atRest(state: Metrics["state"]): Measured {
  return { state, cpus: 0, cpuSeconds: 0, memoryMb: 0, pids: 0, diskMb: null, measuredBy: null };
}

export interface HubUsageMethods {
  /** Answers by sandbox, for those of the batch whose tenants have a cpu budget. */
  usage: { params: UsageBatch; result: Record<string, CpuAllowance> };
}

export interface RunnerUsageMethods {
  /** Answers once the record has all that was used before the call. */
  "usage.flush": { params: null; result: null };
  /** It does not count as use of the sandbox. */
  "usage.metrics": { params: { id: string }; result: Measured };
}

export interface GuestUsageMethods {
  "usage.read": { params: null; result: Reading };
  "usage.diskBytes": { params: null; result: number };
}
