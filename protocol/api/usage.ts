import { z } from "zod";
import { Name, Time } from "./common.ts";
import { SandboxLimits, SandboxState } from "./sandboxes.ts";

const Moment = z.union([z.iso.datetime({ offset: true }), z.iso.date()], "must be a date or a time in ISO 8601");

export const UsageQuery = z.strictObject({
  from: Moment.optional().describe("Rounded down to the hour. By default, the start of the UTC day that `to` ends."),
  to: Moment.optional().describe("Rounded up to the hour. Now by default."),
  by: z
    .string()
    .regex(/^(hour|day|token|label:[\w./-]{1,63})$/, "must be hour, day, token or label:KEY")
    .optional(),
  tenantId: Name.optional().describe("The caller's tenant by default. Only an admin may name another."),
});
export type UsageQuery = z.infer<typeof UsageQuery>;

export const UsageTotals = z.object({ cpuSeconds: z.number(), memoryMbSeconds: z.number(), execs: z.int() });
export type UsageTotals = z.infer<typeof UsageTotals>;

export const UsageReport = z
  .object({
    from: Time,
    to: Time,
    total: UsageTotals,
    items: z.array(
      UsageTotals.extend({
        key: z.string().nullable().describe("A time, a token's id or `admin`, or the label's value. Null for none."),
      }),
    ),
    truncated: z.boolean().describe("Whether the smallest items were left out. The total still has them."),
    current: z.boolean().describe("False if a runner could not be asked for what it has not reported yet."),
  })
  .meta({ id: "UsageReport" });
export type UsageReport = z.infer<typeof UsageReport>;

export const Metrics = z
  .object({
    state: SandboxState,
    cpus: z.number().describe("How many it is using now."),
    cpuSeconds: z.number().describe("Since it last started."),
    memoryMb: z.number(),
    pids: z.int().describe("Processes and threads."),
    diskMb: z.number().nullable().describe("Null unless it is running or paused."),
    measuredBy: z.enum(["host", "guest"]).nullable().describe("Who counted cpu, memory and pids."),
    limits: SandboxLimits.describe("What each figure is out of."),
  })
  .meta({ id: "Metrics" });
export type Metrics = z.infer<typeof Metrics>;
