import type { AuditEntry } from "../../../client/sdk/index.ts";
import { saveFile } from "../../ui/save.ts";

/** The file is gathered in the page's memory. */
const MOST_ENTRIES = 100_000;

export async function exportAudit(entries: AsyncIterable<AuditEntry>): Promise<void> {
  const lines: string[] = [];
  for await (const entry of entries) {
    if (lines.push(`${JSON.stringify(entry)}\n`) > MOST_ENTRIES)
      throw new Error(`over ${MOST_ENTRIES} entries match: narrow the filters, or use sandplane audit --export`);
  }
  saveFile("audit.jsonl", lines);
}
