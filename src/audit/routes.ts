import { AuditEntry, AuditExportQuery, AuditQuery } from "../../protocol/api/audit.ts";
import { pageOf } from "../../protocol/api/common.ts";
import { type Route, route } from "../http/route.ts";
import { exportAudit, JSON_LINES, listAudit } from "./log.ts";

const READS = { method: "get", scope: "manage" } as const;

export const auditRoutes: Route[] = [
  route(
    {
      ...READS,
      path: "/v1/audit",
      summary: "List the audit log, newest first",
      query: AuditQuery,
      answers: { 200: pageOf(AuditEntry) },
    },
    ({ caller, query }) => listAudit(caller, query),
  ),
  route(
    {
      ...READS,
      path: "/v1/audit/export",
      summary: "Stream the audit log as JSON Lines, oldest first",
      query: AuditExportQuery,
      answers: { 200: JSON_LINES },
    },
    ({ caller, query }) => exportAudit(caller, query),
  ),
];
