import { sql } from "drizzle-orm";
import { index, integer, primaryKey, sqliteTable, text } from "drizzle-orm/sqlite-core";
import type { AuditOutcome } from "../../../protocol/api/audit.ts";

export const audit = sqliteTable(
  "audit",
  {
    tenantId: text("tenant_id").notNull(),
    /** It starts with `at`, so each index also serves a range of time. */
    id: text("id").notNull(),
    at: integer("at").notNull(),
    actor: text("actor").notNull(),
    action: text("action").notNull(),
    sandboxId: text("sandbox_id"),
    target: text("target"),
    outcome: text("outcome").$type<AuditOutcome>().notNull(),
    code: text("code"),
    approvalId: text("approval_id"),
    count: integer("count").notNull(),
    details: text("details", { mode: "json" }).$type<Record<string, unknown>>().notNull(),
    /** An admin's own copy of what it did to another tenant, which the rest of its tenant must not see. */
    adminOnly: integer("admin_only", { mode: "boolean" }).notNull().default(false),
    /** Rises with each change, so that a late write cannot undo a later one. */
    revision: integer("revision").notNull(),
  },
  (table) => [
    primaryKey({ columns: [table.tenantId, table.id] }),
    index("audit_by_actor").on(table.tenantId, table.actor, table.id),
    index("audit_by_action").on(table.tenantId, table.action, table.id),
    index("audit_by_sandbox").on(table.tenantId, table.sandboxId, table.id).where(sql`sandbox_id IS NOT NULL`),
    index("audit_by_outcome").on(table.tenantId, table.outcome, table.id).where(sql`outcome != 'ok'`),
  ],
);

export type AuditRow = typeof audit.$inferSelect;
