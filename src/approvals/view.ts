import type { Approval } from "../../protocol/api/approvals.ts";
import { isoTime } from "../db/database.ts";
import type { ApprovalRow } from "../db/tables/policy.ts";

export function viewApproval(row: ApprovalRow): Approval {
  const { id, action, sandboxId, request, askedBy, decidedBy } = row;
  const lapsed = (row.state === "pending" || row.state === "approved") && row.expiresAt <= Date.now();
  return {
    ...{ id, state: lapsed ? "expired" : row.state, action, sandboxId, request, askedBy, decidedBy },
    ...{ decidedAt: isoTime(row.decidedAt), createdAt: isoTime(row.createdAt), expiresAt: isoTime(row.expiresAt) },
  };
}
