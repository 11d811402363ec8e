// The entries that this isolate has yet to write. They are plain values, because requests can share nothing else.
import { log } from "../log/log.ts";
import { type Entry, newEntry } from "./entry.ts";
import { AUDIT } from "./limits.ts";

const unwritten = new Set<Entry>();
const countByTenant = new Map<string, number>();
const droppedByTenant = new Map<string, Entry>();

export function hasUnwritten(): boolean {
  return unwritten.size > 0;
}

export function isUnwritten(entry: Entry): boolean {
  return unwritten.has(entry);
}

export function unwrittenEntries(): Entry[] {
  return [...unwritten];
}

/** Has an entry written again. There is always room for that, or an outcome or a count would stay wrong. */
export function revise(entry: Entry): void {
  entry.revision++;
  if (unwritten.has(entry)) return;
  unwritten.add(entry);
  countByTenant.set(entry.tenantId, (countByTenant.get(entry.tenantId) ?? 0) + 1);
}

export function remove(entry: Entry): void {
  if (!unwritten.delete(entry)) return;
  const { tenantId } = entry;
  const left = (countByTenant.get(tenantId) ?? 0) - 1;
  if (left > 0) countByTenant.set(tenantId, left);
  else countByTenant.delete(tenantId);
  if (droppedByTenant.get(tenantId) === entry) droppedByTenant.delete(tenantId);
}

function countDropped({ tenantId, count }: Entry): void {
  let notice = droppedByTenant.get(tenantId);
  if (!notice) {
    notice = newEntry({ tenantId, actor: "system", action: "audit.drop", outcome: "failed", count: 0 });
    droppedByTenant.set(tenantId, notice);
    log("error", "the audit buffer is full: entries are being dropped", { tenantId });
  }
  notice.count += count;
  revise(notice);
}

/** False if there is no room, and then the tenant's log will say how many it lacks. */
export function add(entry: Entry): boolean {
  const fits =
    unwritten.size < AUDIT.bufferedEntries && (countByTenant.get(entry.tenantId) ?? 0) < AUDIT.tenantBufferedEntries;
  if (fits) revise(entry);
  else countDropped(entry);
  return fits;
}
