import { z } from "zod";
import { Quota, TenantQuota } from "./access.ts";
import { Name, Time } from "./common.ts";
import { SandboxState } from "./sandboxes.ts";

export const SummaryRange = z.enum(["hour", "day", "month"]);
export type SummaryRange = z.infer<typeof SummaryRange>;

export const SummaryQuery = z.strictObject({
  range: SummaryRange.optional().describe("60 minutes, 24 hours or 30 UTC days, up to now. `hour` by default."),
  tenantId: Name.optional().describe("The caller's tenant by default. Only an admin may name another."),
});
export type SummaryQuery = z.infer<typeof SummaryQuery>;

/** Why an exec ended, if it did not exit with 0. */
export const FailureKind = z.enum([
  "exited",
  "signaled",
  "timed_out",
  "killed",
  "out_of_memory",
  "spawn_failed",
  "lost",
]);
export type FailureKind = z.infer<typeof FailureKind>;

export const ExecTotals = z
  .object({
    execs: z.int().describe("How many ended."),
    failed: z.int().describe("How many of them did not exit with 0."),
    failures: z.record(FailureKind, z.int()).describe("`failed`, by `end.reason`."),
    p50Ms: z.number().nullable().describe("Of their durations, within 5% or 1 ms. Null if there are none."),
    p95Ms: z.number().nullable(),
  })
  .meta({ id: "ExecTotals" });
export type ExecTotals = z.infer<typeof ExecTotals>;

export const Summary = z
  .object({
    tenantId: z.string(),
    sandboxes: z.record(SandboxState, z.int()).describe("How many are on record in each state."),
    pendingApprovals: z.int().nullable().describe("Null without the `approvals` scope."),
    quota: TenantQuota,
    used: Quota.extend({ cpuSecondsToday: z.number() }),
    range: SummaryRange,
    stepMs: z.int(),
    countedSince: Time.describe("Execs that ended before this are not counted."),
    total: ExecTotals,
    series: z.array(ExecTotals.extend({ time: Time.describe("The start of the step.") })).describe("Oldest first."),
  })
  .meta({ id: "Summary" });
export type Summary = z.infer<typeof Summary>;
