import { type SQL, sql } from "drizzle-orm";
import type { Quota } from "../../protocol/api/access.ts";
import type { runners, TenantRow, tenants } from "./schema.ts";

type Maxima = Pick<TenantRow, "maxSandboxes" | "maxMillicpus" | "maxMemoryMb">;
type Totals = Pick<TenantRow, "usedSandboxes" | "usedMillicpus" | "usedMemoryMb">;

export interface Need {
  sandboxes: number;
  millicpus: number;
  memoryMb: number;
}

export function toMillicpus(cpus: number): number {
  return Math.round(cpus * 1000);
}

export function toMaxima({ sandboxes, cpus, memoryMb }: Quota): Maxima {
  return { maxSandboxes: sandboxes, maxMillicpus: toMillicpus(cpus), maxMemoryMb: memoryMb };
}

export function maxOf(row: Maxima): Quota {
  return { sandboxes: row.maxSandboxes, cpus: row.maxMillicpus / 1000, memoryMb: row.maxMemoryMb };
}

export function usedOf(row: Totals): Quota {
  return { sandboxes: row.usedSandboxes, cpus: row.usedMillicpus / 1000, memoryMb: row.usedMemoryMb };
}

/** A condition for each total, by its name in the API. What needs none of a total passes even when it is overdrawn. */
export function roomFor(table: typeof tenants | typeof runners, need: Need): Record<keyof Quota, SQL> {
  const fits = (amount: number, used: unknown, max: unknown): SQL =>
    amount === 0 ? sql`1` : sql`${used} + ${amount} <= ${max}`;
  return {
    sandboxes: fits(need.sandboxes, table.usedSandboxes, table.maxSandboxes),
    cpus: fits(need.millicpus, table.usedMillicpus, table.maxMillicpus),
    memoryMb: fits(need.memoryMb, table.usedMemoryMb, table.maxMemoryMb),
  };
}
