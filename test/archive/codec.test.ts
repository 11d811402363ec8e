import { entries as nodeTar } from "tar";
import { expect, it } from "vitest";
import { SandplaneError } from "../../protocol/errors.ts";
import { storedBytes } from "../../runners/guest/archive/tar/entry.ts";
import { TarReader } from "../../runners/guest/archive/tar/reader.ts";
import { fc, pieceSizes, split } from "../protocol/property.ts";
import { END, headerOf, member, patched, tarOf, withFlag } from "./samples.ts";

const bytesText = (min, minLength, maxLength) =>
  fc.uint8Array({ min, minLength, maxLength, size: "max" }).map((bytes) => Buffer.from(bytes).toString("latin1"));
const name = bytesText(1, 1, 300).filter((text) => !text.endsWith("/"));
const common = {
  path: name,
  mode: fc.integer({ min: 0, max: 0o7777 }),
  mtime: fc.record({
    seconds: fc.integer({ min: -1e11, max: 1e11 }),
    nanos: fc.oneof(fc.constant(0), fc.nat(1e9 - 1)),
  }),
  xattrs: fc.array(
    fc.tuple(
      bytesText(1, 1, 20).map((key) => `user.${key}`),
      bytesText(0, 0, 200),
    ),
    { maxLength: 3 },
  ),
};
const holes = fc.array(fc.tuple(fc.nat(2 ** 31 - 1), fc.integer({ min: 1, max: 40 })), { maxLength: 80, size: "max" });
const layout = fc.oneof(
  fc.record({ type: fc.constant("file"), size: fc.nat(2000) }),
  fc.record({ type: fc.constantFrom("folder", "fifo") }),
  fc.record({ type: fc.constantFrom("symlink", "hardLink"), target: name }),
  fc.tuple(holes, fc.nat(1000)).map(([gaps, tail]) => {
    let end = 0;
    const extents = gaps.map(([gap, length]) => {
      end += gap + length;
      return [end - length, length];
    });
    return { type: "file", extents, size: end + tail };
  }),
);
const entries = fc.array(
  fc.tuple(fc.record(common), layout).map(([fields, more]) => ({ size: 0, target: "", ...fields, ...more })),
  { maxLength: 5 },
);

const offsetsOf = (offset, length) => Array.from({ length }, (_, index) => offset + index);
/** Each byte of a file says where it belongs. */
const dataOf = (entry) =>
  (entry.extents ?? [[0, entry.size]]).flatMap(([at, n]) => offsetsOf(at, n).map((o) => o % 251));
const encoded = (list) => tarOf(...list.map((entry) => ({ ...entry, data: dataOf(entry) })));

function decoded(chunks) {
  const reader = new TarReader();
  const pieces = chunks.flatMap((chunk) => [...reader.read(chunk)]);
  reader.end();
  return pieces;
}

const firstEntry = (bytes) => new TarReader().read(bytes).next().value.entry;

it("reads back every entry that it wrote, however the bytes are cut", async () => {
  await fc.assert(
    fc.property(entries, pieceSizes(3000), (list, sizes) => {
      const pieces = decoded(split(encoded(list), sizes));
      const written = list.map((entry) => (entry.type === "folder" ? { ...entry, path: `${entry.path}/` } : entry));
      expect(pieces.filter(({ first }) => first).map(({ entry }) => entry)).toEqual(written);
      expect(pieces.filter(({ last }) => last)).toHaveLength(list.length);
      const placed = pieces.flatMap(({ offset, bytes }) => offsetsOf(offset, bytes.length).map((at) => at % 251));
      expect(pieces.flatMap(({ bytes }) => [...bytes])).toEqual(placed);
      expect(placed).toHaveLength(list.reduce((sum, entry) => sum + storedBytes(entry), 0));
    }),
  );
});

it("refuses every archive that is cut before its end", async () => {
  await fc.assert(
    fc.property(entries, fc.nat(), (list, cut) => {
      const bytes = encoded(list);
      expect(() => decoded([bytes.subarray(0, cut % (bytes.length - 512))])).toThrow(/truncated|not a tar|empty/);
    }),
  );
});

it("answers damaged headers with entries or a refusal, and never with a fault of its own", async () => {
  const edits = fc.array(fc.tuple(fc.nat(2047), fc.constantFrom(..."\0\n 0179-,=SLKxg\x80\xff")), { minLength: 1 });
  let refused = 0;
  await fc.assert(
    fc.property(entries, edits, (list, changes) => {
      const bytes = encoded(list);
      for (const [at, text] of changes) patched(bytes, at % bytes.length, text);
      try {
        for (const { offset } of decoded([bytes])) expect(Number.isSafeInteger(offset) && offset >= 0).toBe(true);
      } catch (error) {
        if (!(error instanceof SandplaneError)) throw error;
        refused++;
      }
    }),
    { numRuns: 300 },
  );
  expect(refused).toBeGreaterThan(50);
});

it("writes a size over 8 GiB that it and node-tar both read", async () => {
  const size = 9 * 2 ** 30;
  const start = Buffer.concat([headerOf({ path: "big", size }), Buffer.alloc(2 ** 16)]);
  const { value } = await nodeTar(start)[Symbol.asyncIterator]().next();
  expect([value.size, firstEntry(start).size]).toEqual([size, size]);
});

it("reads numbers in base 256, negative ones too", async () => {
  const header = patched(headerOf({ path: "big" }), 124, `\x80\0\0\0\0\0\0\x03\0\0\0\0${"\xff".repeat(11)}\xfe`);
  expect(firstEntry(Buffer.concat([header, Buffer.alloc(2 ** 16)]))).toMatchObject({
    size: 3 * 2 ** 32,
    mtime: { seconds: -2 },
  });
});

it("bounds an entry's headers, whether one is huge or there are many", async () => {
  const huge = patched(headerOf({ path: "pax", size: 2 ** 30 }), 156, "x");
  const many = Buffer.concat(Array(3000).fill(withFlag("x", { path: "pax" })));
  for (const bytes of [huge, many]) expect(() => decoded([bytes])).toThrow(/bytes of headers/);
});

it("refuses sparse maps that overlap, pass the file's end or disagree with the data", async () => {
  const maps = ["0,4,2,4", "8,8", "0,4", "0,4,x,4", "0"];
  for (const map of maps) {
    const records = `22 GNU.sparse.size=10\n${map.length + 19} GNU.sparse.map=${map}\n`;
    const bytes = tarOf(withFlag("x", { path: "pax", data: records }), { path: "holes", data: "12345678" });
    expect(() => decoded([bytes]), map).toThrow(/"holes" has a malformed sparse map/);
  }
});

it("refuses a second archive after the end, rather than lose it", async () => {
  expect(() => decoded([tarOf({ path: "a" }), member({ path: "b" }), END])).toThrow(/data after its end/);
});
