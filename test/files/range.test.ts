import { expect, test } from "vitest";
import { parseRange } from "../../src/files/range.ts";
import { fc } from "../protocol/property.ts";

test("each form of a range is read back, and one that runs backwards is ignored", async () => {
  await fc.assert(
    fc.property(fc.maxSafeNat(), fc.maxSafeNat(), (first, last) => {
      expect(parseRange(`bytes=${first}-${last}`)).toEqual(last < first ? undefined : { first, last });
      expect(parseRange(`bytes=${first}-`)).toEqual({ first });
      expect(parseRange(`bytes=-${last}`)).toEqual({ suffix: last });
    }),
  );
});

test("any other text is ignored or gives whole numbers", async () => {
  await fc.assert(
    fc.property(fc.stringMatching(/^[-,e.0-9]{0,40}$/), (text) => {
      expect(Object.values(parseRange(`bytes=${text}`) ?? {}).every(Number.isSafeInteger)).toBe(true);
    }),
  );
  expect(["bytes=0-1,5-6", "bytes=-", "lines=1-2", ""].map(parseRange)).toEqual(Array(4).fill(undefined));
});
