import { idFrom } from "../../src/audit/entry.ts";
import { probeOf } from "../support/probe.ts";

export const logOf = async (reader, query = "") => (await reader.ok("GET", `/v1/audit?limit=200&${query}`)).items;

/** Stores `count` entries of the actor `filler`, one a millisecond. */
export function fillLog(stack, tenantId: string, from: number, count: number) {
  const ids = Array.from({ length: count }, (_, index) => idFrom(from + index).padEnd(25, "0"));
  return probeOf(stack).sql(
    `INSERT INTO audit (tenant_id, id, at, actor, action, outcome, count, details, revision)
      SELECT ?, value, ? + key, 'filler', 'exec.start', 'ok', 1, '{}', 1 FROM json_each(?)`,
    ...[tenantId, from, JSON.stringify(ids)],
  );
}
