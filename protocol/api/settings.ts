import { z } from "zod";
import { LIMITS } from "../limits.ts";

export const PatchSettings = z
  .strictObject({
    approvalMs: z
      .int()
      .min(1)
      .max(LIMITS.longestApprovalMs)
      .describe("How long an approval can be decided, and then used."),
    auditRetentionMs: z.int().min(LIMITS.shortestAuditMs).max(LIMITS.longestAuditMs),
    webhookUrl: z
      .url({ protocol: /^https?$/ })
      .max(2000)
      .nullable()
      .describe("Where approvals are announced. Setting it makes a new webhookSecret."),
  })
  .partial()
  .meta({ id: "PatchSettings" });
export type PatchSettings = z.infer<typeof PatchSettings>;

export const Settings = PatchSettings.required()
  .extend({ webhookSecret: z.string().optional().describe("Shown once.") })
  .meta({ id: "Settings" });
export type Settings = z.infer<typeof Settings>;
