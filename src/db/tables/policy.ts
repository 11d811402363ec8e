import { sql } from "drizzle-orm";
import { index, integer, primaryKey, sqliteTable, text, uniqueIndex } from "drizzle-orm/sqlite-core";
import type { Approval, ApprovalState } from "../../../protocol/api/approvals.ts";
import type { PutProfile } from "../../../protocol/api/profiles.ts";

const named = {
  tenantId: text("tenant_id").notNull(),
  id: text("name").notNull(),
  updatedAt: integer("updated_at").notNull(),
};

export const profiles = sqliteTable(
  "profiles",
  { ...named, definition: text("definition", { mode: "json" }).$type<PutProfile>().notNull() },
  (table) => [primaryKey({ columns: [table.tenantId, table.id] })],
);

export const secrets = sqliteTable(
  "secrets",
  { ...named, sealed: text("sealed").notNull(), hosts: text("hosts", { mode: "json" }).$type<string[]>() },
  (table) => [primaryKey({ columns: [table.tenantId, table.id] })],
);

/** A tenant has a row once it has changed any. Null is the default. */
export const tenantSettings = sqliteTable("tenant_settings", {
  tenantId: text("tenant_id").primaryKey(),
  approvalMs: integer("approval_ms"),
  auditRetentionMs: integer("audit_retention_ms"),
  webhookUrl: text("webhook_url"),
  webhookSealed: text("webhook_sealed"),
});

export const approvals = sqliteTable(
  "approvals",
  {
    id: text("id").primaryKey(),
    tenantId: text("tenant_id").notNull(),
    askedBy: text("asked_by").notNull(),
    sandboxId: text("sandbox_id"),
    action: text("action").notNull(),
    request: text("request", { mode: "json" }).$type<Approval["request"]>().notNull(),
    /** Of the asker and of all that the request holds. */
    hash: text("hash").notNull(),
    /** One that is pending or approved has expired once its time has passed, whatever this says. */
    state: text("state").$type<ApprovalState>().notNull(),
    /** The key under which it was used, if repeating that has no effect. */
    usedFor: text("used_for"),
    decidedBy: text("decided_by"),
    decidedAt: integer("decided_at"),
    createdAt: integer("created_at").notNull(),
    expiresAt: integer("expires_at").notNull(),
  },
  (table) => [
    index("approvals_by_tenant").on(table.tenantId, table.id),
    index("approvals_by_state").on(table.tenantId, table.state, table.id),
    index("approvals_by_sandbox").on(table.tenantId, table.sandboxId, table.id),
    index("approvals_by_hash").on(table.hash),
    index("approvals_by_expiry").on(table.expiresAt),
    index("approvals_waiting").on(table.tenantId, table.expiresAt).where(sql`state = 'pending'`),
    uniqueIndex("approvals_open").on(table.hash).where(sql`state IN ('pending', 'approved')`),
  ],
);

export type ApprovalRow = typeof approvals.$inferSelect;
