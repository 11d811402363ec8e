import type { Denial } from "../../protocol/denials.ts";
import type { Database } from "../db/database.ts";

export async function recordDenials(_db: Database, _runnerId: string, _denials: Denial[]): Promise<null> {
  return null;
}

/** Run by hubs' alarms. */
export async function pruneAudit(_db: Database): Promise<void> {}
