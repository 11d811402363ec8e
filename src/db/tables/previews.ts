import { index, integer, sqliteTable, text } from "drizzle-orm/sqlite-core";

export const previews = sqliteTable(
  "previews",
  {
    id: text("id").primaryKey(),
    sandboxId: text("sandbox_id").notNull(),
    port: integer("port").notNull(),
    public: integer("public", { mode: "boolean" }).notNull(),
    hash: text("hash").notNull(),
    /** The API token that made it. Null for the admin secret. */
    tokenId: text("token_id"),
    createdAt: integer("created_at").notNull(),
    expiresAt: integer("expires_at").notNull(),
  },
  (table) => [
    index("previews_by_sandbox").on(table.sandboxId, table.port),
    index("previews_by_expiry").on(table.expiresAt),
  ],
);

export type PreviewRow = typeof previews.$inferSelect;
