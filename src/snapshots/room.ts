import { eq, type SQL, sql } from "drizzle-orm";
import type { SandplaneError } from "../../protocol/errors.ts";
import { overBudget, ROOM_RETRY_MS } from "../../protocol/usage.ts";
import type { Database } from "../db/database.ts";
import { tenants } from "../db/schema.ts";

const MiB = 2 ** 20;

/** One that is under way counts with the parts that it has begun to store. */
const stored = (except: SQL): SQL<number> => sql`(SELECT total(other.bytes) FROM snapshots other
  WHERE other.tenant_id = tenants.id AND other.state IN ('creating', 'ready') AND other.id != ${except})`;

/** A snapshot's next state at this size. As part of the update that sets the size, it holds under concurrent ones. */
export function ifRoomFor(bytes: SQL | number, state: "creating" | "ready"): SQL {
  const fits = sql`SELECT max_snapshot_mb IS NULL OR ${stored(sql`snapshots.id`)} + ${bytes} <= max_snapshot_mb * ${MiB}
    FROM tenants WHERE tenants.id = snapshots.tenant_id`;
  return sql`iif(snapshots.state = 'ready' OR (${fits}), ${state}, 'refused')`;
}

export async function noRoom(db: Database, tenantId: string): Promise<SandplaneError> {
  const figures = { bytes: stored(sql`''`), limit: tenants.snapshotMb };
  const row = await db.select(figures).from(tenants).where(eq(tenants.id, tenantId)).get();
  return overBudget("snapshotMb", `${((row?.bytes ?? 0) / MiB).toFixed(1)} of ${row?.limit} in use`, ROOM_RETRY_MS);
}
