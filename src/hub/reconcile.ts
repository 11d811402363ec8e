import type { Correction, SandboxReport } from "../../protocol/link.ts";
import type { SandboxRow } from "../db/schema.ts";

export type Recorded = Pick<SandboxRow, "id" | "state" | "generation" | "startedAt">;

/** Files are only ever removed for a delete, or for a create that failed before anything could be written. */
export function mustBeRemoved({ state, startedAt }: Recorded): boolean {
  return state === "deleted" || (state === "failed" && startedAt === null);
}

/** What the runner must do, given the record as it stands after taking the runner's reports in. */
export function corrections(reports: SandboxReport[], record: Recorded[]): Correction[] {
  const byId = new Map(record.map((row) => [row.id, row]));
  return reports.flatMap(({ id, state, generation }): Correction[] => {
    const row = byId.get(id);
    if (state === "deleted") return [];
    if (!row) return [{ id, generation, action: "unknown" }];
    if (mustBeRemoved(row)) return [{ id, generation, action: "delete" }];
    const holdsLess =
      row.state === "stopped"
        ? row.generation <= generation
        : row.state === "paused" && state === "running" && row.generation < generation;
    return state !== "stopped" && (row.state === "failed" || holdsLess) ? [{ id, generation, action: "stop" }] : [];
  });
}

/** Sandboxes that have run on the runner, and that its whole inventory lacks. */
export function missing(inventory: SandboxReport[], record: Recorded[]): string[] {
  const present = new Set(inventory.map(({ id }) => id));
  const shouldBeThere = ({ state, startedAt }: Recorded): boolean =>
    startedAt !== null && state !== "failed" && state !== "deleted";
  return record.filter((row) => shouldBeThere(row) && !present.has(row.id)).map(({ id }) => id);
}
