import { expect, test } from "vitest";
import { concat, NO_BYTES, partialHead, partialTail, toBytes, toText } from "../../protocol/bytes.ts";
import { fc, pieceSizes, split } from "./property.ts";

const text = fc.string({
  unit: fc.oneof(fc.constantFrom("a", "é", "€", "😀", "\0", "\uFEFF"), fc.string({ unit: "binary" })),
});
// Random bytes alone would seldom begin or continue a character.
const messy = fc
  .array(fc.oneof(fc.nat(255), fc.constantFrom(0x80, 0x9f, 0xbf, 0xc2, 0xe2, 0xed, 0xf0, 0xf4)), { size: "medium" })
  .map((bytes) => Uint8Array.from(bytes));

test("text survives as bytes, a leading byte order mark included", async () => {
  await fc.assert(fc.property(text, (each) => void expect(toText(toBytes(`\uFEFF${each}`))).toBe(`\uFEFF${each}`)));
});

test("pieces join to the whole", async () => {
  await fc.assert(
    fc.property(messy, pieceSizes(9), (bytes, sizes) => void expect(concat(split(bytes, sizes))).toEqual(bytes)),
  );
});

test("a cut anywhere in text loses at most the character that it splits", async () => {
  await fc.assert(
    fc.property(text, fc.nat(), (whole, where) => {
      const bytes = toBytes(whole);
      const cut = where % (bytes.length + 1);
      const [from, to] = [cut - partialTail(bytes.subarray(0, cut)), cut + partialHead(bytes.subarray(cut))];
      const parts = [bytes.subarray(0, from), bytes.subarray(from, to), bytes.subarray(to)].map(toText);
      expect(parts.join("")).toBe(whole);
      expect([...parts[1]]).toHaveLength(from === cut ? 0 : 1);
    }),
  );
});

test("holding back each partial tail decodes any bytes as the whole would", async () => {
  await fc.assert(
    fc.property(fc.oneof(messy, text.map(toBytes)), pieceSizes(5), (bytes, sizes) => {
      let [held, decoded] = [NO_BYTES, ""];
      for (const piece of split(bytes, sizes)) {
        const pending = concat([held, piece]);
        const whole = pending.length - partialTail(pending);
        decoded += toText(pending.subarray(0, whole));
        held = pending.subarray(whole);
      }
      expect(decoded + toText(held)).toBe(toText(bytes));
    }),
  );
});
