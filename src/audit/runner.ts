// What hubs do for the log.
import { and, eq, inArray, lt, sql } from "drizzle-orm";
import type { Denial } from "../../protocol/denials.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Database } from "../db/database.ts";
import { sandboxes } from "../db/schema.ts";
import { audit } from "../db/tables/audit.ts";
import { excerpt } from "./details.ts";
import { idFrom, newEntry } from "./entry.ts";
import { AUDIT } from "./limits.ts";
import { addRefusal } from "./refusals.ts";
import { flush } from "./writer.ts";

/** A runner speaks only for its own sandboxes. It is answered once D1 has the entries. */
export async function recordDenials(db: Database, runnerId: string, denials: Denial[]): Promise<null> {
  const named = sql`(SELECT value FROM json_each(${JSON.stringify(denials.map(({ sandboxId }) => sandboxId))}))`;
  const own = await db
    .select({ id: sandboxes.id, tenantId: sandboxes.tenantId, createdAt: sandboxes.createdAt })
    .from(sandboxes)
    .where(and(inArray(sandboxes.id, named), eq(sandboxes.runnerId, runnerId)));
  for (const { sandboxId, host, port, reason, count, agoMs } of denials) {
    const sandbox = own.find(({ id }) => id === sandboxId);
    if (!sandbox) continue;
    const entry = newEntry({
      ...{ tenantId: sandbox.tenantId, actor: runnerId, action: "network.deny", sandboxId, count },
      at: Math.max(sandbox.createdAt, Date.now() - agoMs),
      target: excerpt(host),
      outcome: "refused",
      code: "forbidden",
      details: { port, reason: excerpt(reason) },
    });
    addRefusal(entry, sandboxId);
  }
  await flush(db);
  return null;
}

/** Run by hubs' alarms. In small steps, because D1 runs one statement at a time for everybody. */
export async function pruneAudit(db: Database): Promise<void> {
  const overdue = await db.all<{ id: string; cutoff: number }>(sql`
    SELECT tenants.id, ${Date.now()} - coalesce(audit_retention_ms, ${LIMITS.auditRetentionMs}) AS cutoff
    FROM tenants LEFT JOIN tenant_settings ON tenant_settings.tenant_id = tenants.id
    WHERE (SELECT at FROM audit WHERE audit.tenant_id = tenants.id ORDER BY audit.id LIMIT 1) < cutoff
    ORDER BY random() LIMIT ${AUDIT.pruneSteps}`);
  const rowid = sql`rowid`;
  for (let step = 0; step < AUDIT.pruneSteps; step++) {
    const tenant = overdue.shift();
    if (!tenant) return;
    const old = db
      .select({ rowid })
      .from(audit)
      .where(and(eq(audit.tenantId, tenant.id), lt(audit.id, idFrom(tenant.cutoff))));
    const { meta } = await db.delete(audit).where(inArray(rowid, old.limit(AUDIT.pruneRows)));
    if (meta.changes >= AUDIT.pruneRows) overdue.push(tenant);
  }
}
