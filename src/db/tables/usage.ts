import { index, integer, primaryKey, real, sqliteTable, text } from "drizzle-orm/sqlite-core";

/** Totals by the hour. Sandboxes that agree in all that a query can ask about share a row. */
export const usage = sqliteTable(
  "usage",
  {
    tenantId: text("tenant_id").notNull(),
    hour: integer("hour").notNull(),
    /** A token's id, `admin`, or empty for a sandbox whose creator is not known. */
    actor: text("actor").notNull(),
    profile: text("profile").notNull(),
    labels: text("labels").notNull(),
    cpuMs: real("cpu_ms").notNull(),
    memoryMbSeconds: real("memory_mb_seconds").notNull(),
    execs: integer("execs").notNull(),
  },
  (table) => [
    primaryKey({ columns: [table.tenantId, table.hour, table.actor, table.profile, table.labels] }),
    index("usage_by_age").on(table.hour),
  ],
);
