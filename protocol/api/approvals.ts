import { z } from "zod";
import { Flag, PageQuery, Time } from "./common.ts";

export const ApprovalState = z.enum(["pending", "approved", "denied", "expired", "used"]);
export type ApprovalState = z.infer<typeof ApprovalState>;

export const Approval = z
  .object({
    id: z.string(),
    state: ApprovalState,
    action: z.string().describe("Such as exec.start or files.write."),
    sandboxId: z.string().nullable(),
    request: z.record(z.string(), z.unknown()).describe("What would be done."),
    askedBy: z.string().describe("A token's id, or admin."),
    decidedBy: z.string().nullable(),
    decidedAt: Time.nullable(),
    createdAt: Time,
    expiresAt: Time,
  })
  .meta({ id: "Approval" });
export type Approval = z.infer<typeof Approval>;

export const Decision = z.strictObject({ decision: z.enum(["approve", "deny"]) }).meta({ id: "Decision" });
export type Decision = z.infer<typeof Decision>;

export const ApprovalsQuery = PageQuery.extend({
  state: ApprovalState.optional(),
  sandboxId: z.string().max(40).optional(),
});
export type ApprovalsQuery = z.infer<typeof ApprovalsQuery>;

export const ApprovalQuery = z.strictObject({ wait: Flag.optional().describe("Waits a while for the decision.") });
