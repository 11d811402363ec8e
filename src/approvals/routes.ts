import { Approval, ApprovalQuery, ApprovalsQuery, Decision } from "../../protocol/api/approvals.ts";
import { pageOf } from "../../protocol/api/common.ts";
import { type Route, route } from "../http/route.ts";
import { decide, getApproval, listApprovals } from "./approvals.ts";

const ONE = { path: "/v1/approvals/{id}", answers: { 200: Approval } } as const;

export const approvalRoutes: Route[] = [
  route(
    {
      method: "get",
      path: "/v1/approvals",
      summary: "List approvals, newest first",
      scope: "approvals",
      query: ApprovalsQuery,
      answers: { 200: pageOf(Approval) },
    },
    ({ caller, query }) => listApprovals(caller, query),
  ),
  route(
    {
      ...ONE,
      method: "get",
      summary: "Get an approval that this token asked for or may decide",
      scope: "any",
      forBound: true,
      query: ApprovalQuery,
    },
    ({ caller, params, query }) => getApproval(caller, params.id, query.wait),
  ),
  route(
    { ...ONE, method: "post", summary: "Approve or deny", scope: "approvals", body: Decision },
    ({ caller, params, body }) => decide(caller, params.id, body),
  ),
];
