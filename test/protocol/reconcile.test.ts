import { expect, test } from "vitest";
import { corrections, missing } from "../../src/hub/reconcile.ts";
import { fc } from "./property.ts";

const listOf = (fields) =>
  fc.uniqueArray(fc.record({ id: fc.constantFrom(..."abcde"), generation: fc.nat(3), ...fields }), {
    selector: ({ id }) => id,
  });
const inventories = listOf({ state: fc.constantFrom("running", "paused", "stopped", "deleted") });
const records = listOf({
  state: fc.constantFrom("starting", "running", "paused", "stopped", "failed", "deleted"),
  startedAt: fc.constantFrom(null, 1),
});

/** Checks each reported sandbox, with its row and what its runner is told to do. */
function forEachReport(check) {
  const property = fc.property(inventories, records, (inventory, record) => {
    const told = corrections(inventory, record);
    for (const report of inventory) {
      const its = ({ id }) => id === report.id;
      check({ report, row: record.find(its), action: told.find(its)?.action });
    }
  });
  return fc.assert(property, { numRuns: 500 });
}

test("files are removed for a delete or a create that never ran, and for nothing else", async () => {
  await forEachReport(({ report, row, action }) => {
    const unwanted = row?.state === "deleted" || (row?.state === "failed" && row.startedAt === null);
    expect(action === "delete").toBe(unwanted && report.state !== "deleted");
  });
});

test("a sandbox without a row is unknown", async () => {
  await forEachReport(({ report, row, action }) =>
    expect(action === "unknown").toBe(!row && report.state !== "deleted"),
  );
});

test("what the record has as starting or running is left alone", async () => {
  await forEachReport(({ row, action }) => {
    if (row?.state === "starting" || row?.state === "running") expect(action).toBeUndefined();
  });
});

test("a run that holds no quota is ended, unless the report is of an earlier run", async () => {
  await forEachReport(({ report, row, action }) => {
    if (!["running", "paused"].includes(report.state) || row?.state !== "stopped") return;
    expect(action).toBe(report.generation < row.generation ? undefined : "stop");
  });
});

test("what the record has as paused keeps its processes, unless it runs on a resume that was given up", async () => {
  await forEachReport(({ report, row, action }) => {
    if (row?.state !== "paused") return;
    expect(action).toBe(report.state === "running" && report.generation > row.generation ? "stop" : undefined);
  });
});

test("once a runner has obeyed, it has nothing more to stop or delete", async () => {
  await fc.assert(
    fc.property(inventories, records, (inventory, record) => {
      const told = new Map(corrections(inventory, record).map(({ id, action }) => [id, action]));
      const obeyed = inventory.map((each) =>
        told.has(each.id) ? { ...each, state: told.get(each.id) === "delete" ? "deleted" : "stopped" } : each,
      );
      expect(corrections(obeyed, record).filter(({ action }) => action !== "unknown")).toEqual([]);
    }),
  );
});

test("a sandbox is missing only if it is live, has run, and is not in the inventory", async () => {
  await fc.assert(
    fc.property(inventories, records, (inventory, record) => {
      const lost = missing(inventory, record);
      for (const { id, state, startedAt } of record) {
        const expected = ["starting", "running", "paused", "stopped"].includes(state) && startedAt !== null;
        expect(lost.includes(id)).toBe(expected && !inventory.some((each) => each.id === id));
      }
    }),
  );
});
