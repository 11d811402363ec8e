import { expect, test } from "vitest";
import { encodeFrames, FrameDecoder, FrameType, HEADER_BYTES, viewOf } from "../../protocol/frames.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { fc, pieceSizes, split } from "./property.ts";

const LONGEST = { [FrameType.credit]: 8, [FrameType.end]: 0, [FrameType.cancel]: 0 };
const frame = fc.constantFrom(...Object.values(FrameType)).chain((type) =>
  fc.record(
    {
      type: fc.constant(type),
      channel: fc.nat(255),
      id: fc.integer({ min: 0, max: 2 ** 32 - 1 }),
      payload: fc.uint8Array({ maxLength: LONGEST[type] ?? 100, size: "max" }),
    },
    { noNullPrototype: true },
  ),
);

function header(type, length) {
  const bytes = new Uint8Array(HEADER_BYTES);
  viewOf(bytes).setUint8(0, type);
  viewOf(bytes).setUint32(6, length);
  return bytes;
}

test("frames survive any split of their bytes", async () => {
  await fc.assert(
    fc.property(fc.array(frame), pieceSizes(150), (frames, sizes) => {
      const decoder = new FrameDecoder();
      expect(split(encodeFrames(frames), sizes).flatMap((piece) => decoder.push(piece))).toEqual(frames);
    }),
  );
});

test("a cut stream gives its whole frames, and nothing of the next", async () => {
  await fc.assert(
    fc.property(fc.array(frame), frame, fc.nat(), (whole, next, cut) => {
      const missing = 1 + (cut % (HEADER_BYTES + next.payload.length));
      expect(new FrameDecoder().push(encodeFrames([...whole, next]).subarray(0, -missing))).toEqual(whole);
    }),
  );
});

test("the layout is type, channel, id and length, big-endian", () => {
  const bytes = encodeFrames([{ type: FrameType.data, channel: 1, id: 0x01020304, payload: Uint8Array.of(9) }]);
  expect([...bytes]).toEqual([2, 1, 1, 2, 3, 4, 0, 0, 0, 1, 9]);
});

test("a header alone is enough to refuse an unknown type or an oversized frame", () => {
  expect(new FrameDecoder().push(header(FrameType.data, LIMITS.dataFrameBytes))).toEqual([]);
  expect(() => new FrameDecoder().push(header(FrameType.data, LIMITS.dataFrameBytes + 1))).toThrow("cannot hold");
  expect(() => new FrameDecoder().push(header(FrameType.call, 2 ** 32 - 1))).toThrow("cannot hold");
  expect(() => new FrameDecoder().push(header(0, 0))).toThrow("unknown frame type");
});
