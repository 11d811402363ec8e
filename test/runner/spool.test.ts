import { mkdtempSync, rmSync, statSync, truncateSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import * as fc from "fast-check";
import { afterAll, expect, it } from "vitest";
import { Spool } from "../../runners/daemon/spool.ts";

const folder = mkdtempSync(join(tmpdir(), "sandplane-test-"));
afterAll(() => rmSync(folder, { recursive: true }));

const SEEDED = { seed: 1, numRuns: 200 };
const anySizes = fc
  .tuple(fc.integer({ min: 1, max: 8 }), fc.nat(24))
  .map(([head, more]) => ({ head, ring: head + more }));
const anyBytes = fc.uint8Array({ minLength: 1, maxLength: 50, size: "max" });
const newPath = () => join(folder, crypto.randomUUID());

it("reads back the stream from any kept offset, across wraps and restarts", async () => {
  const anySteps = fc.array(fc.record({ bytes: anyBytes, restart: fc.boolean(), from: fc.nat(), most: fc.nat(60) }));
  const property = fc.property(anySizes, anySteps, (sizes, steps) => {
    const [path, stream] = [newPath(), []];
    let spool = new Spool(path, sizes);
    for (const { bytes, restart, from, most } of steps) {
      if (restart) {
        spool.close();
        spool = new Spool(path, sizes).load();
      }
      spool.append(bytes);
      stream.push(...bytes);

      const { firstOffset, length } = spool;
      expect(length).toBe(stream.length);
      expect(firstOffset).toBe(length > sizes.head + sizes.ring ? length - sizes.ring : 0);
      const offset = firstOffset + (from % (length - firstOffset + 1));
      expect([...spool.read(offset, most)]).toEqual(stream.slice(offset, offset + most));
      const { head, tail } = spool.edges();
      expect([...head]).toEqual(stream.slice(0, sizes.head));
      expect([...tail]).toEqual(stream.slice(sizes.head).slice(-sizes.head));
      expect(statSync(path).size).toBeLessThanOrEqual(8 + sizes.head + sizes.ring);
    }
    spool.close();
  });
  await fc.assert(property, SEEDED);
});

it("offers nothing from a file that a power loss cut short", async () => {
  const property = fc.property(anySizes, anyBytes, fc.nat(), (sizes, bytes, kept) => {
    const path = newPath();
    const spool = new Spool(path, sizes);
    spool.append(bytes);
    spool.close();
    truncateSync(path, kept % statSync(path).size);
    const loaded = new Spool(path, sizes).load(bytes.length);
    expect(loaded.firstOffset).toBe(bytes.length);
    expect(Object.values(loaded.edges()).map(({ length }) => length)).toEqual([0, 0]);
  });
  await fc.assert(property, SEEDED);
});
