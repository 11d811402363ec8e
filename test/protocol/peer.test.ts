import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { concat, toBytes } from "../../protocol/bytes.ts";
import { SandplaneError } from "../../protocol/errors.ts";
import { encodeFrames, FrameType } from "../../protocol/frames.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { fc, pieceSizes } from "./property.ts";
import { simulatedLink } from "./simulated-link.ts";

const POOL = randomBytes(1 << 20);
const FEW = { numRuns: 25 };
const never = () => new Promise(() => {});
const same = (a, b) => Buffer.compare(concat(a), concat(b)) === 0;

async function echo(_, params, call) {
  for await (const { channel, bytes } of call) await call.send(channel, bytes);
  return params;
}

/** Sends until the call closes, and counts by call what has left. */
const flood = (sent, size) => async (_, name, call) => {
  for (sent[name] = 0; !call.closed; sent[name] += size) await call.send(1, POOL.subarray(0, size));
};

async function take(call, total) {
  let taken = 0;
  while (taken < total) taken += (await call.read()).bytes.length;
  return taken;
}

const chunk = fc
  .tuple(fc.nat(2), fc.nat(1000), fc.oneof(fc.nat(20), fc.nat(400_000)))
  .map(([channel, from, length]) => ({ channel, bytes: POOL.subarray(from, from + length) }));

test("calls side by side each get their own bytes in order, and then their result", async () => {
  const calls = fc.array(fc.array(chunk, { maxLength: 6 }), { minLength: 1, maxLength: 4 });
  await fc.assert(
    fc.asyncProperty(calls, pieceSizes(90_000, 500), async (inputs, sizes) => {
      const { caller, callee, settle } = simulatedLink(echo, { sizes });
      const replies = inputs.map(async (chunks, index) => {
        const call = caller.open("echo", index);
        for (const { channel, bytes } of chunks) call.send(channel, bytes);
        call.end();
        return { output: await call.collect(), result: await call.result };
      });
      await settle();
      for (const [index, { output, result }] of (await Promise.all(replies)).entries()) {
        expect(result).toBe(index);
        for (const channel of [0, 1, 2]) {
          const sent = inputs[index].filter((each) => each.channel === channel).map(({ bytes }) => bytes);
          expect(same([output[channel]], sent)).toBe(true);
        }
      }
      expect([caller.openCalls, callee.openCalls]).toEqual([0, 0]);
    }),
    FEW,
  );
});

test("readers that stop hold no more than their windows and the link's credit, and stall no other", async () => {
  const amounts = fc.array(fc.oneof(fc.constant(0), fc.nat(3_000_000)), { minLength: 1, maxLength: 5 });
  const budgets = fc.constantFrom(0, 100_000, LIMITS.linkCreditBytes);
  await fc.assert(
    fc.asyncProperty(amounts, fc.integer({ min: 5000, max: 300_000 }), budgets, async (wanted, size, creditBytes) => {
      const sent = {};
      const { caller, closes, settle } = simulatedLink(flood(sent, size), { credit: { bytes: creditBytes } });
      const slow = wanted.map((amount, name) => take(caller.open("flood", name), amount));
      await settle();
      const held = (await Promise.all(slow)).map((taken, name) => sent[name] - taken);
      expect(Math.max(...held)).toBeLessThanOrEqual(LIMITS.maxWindowBytes);
      expect(held.reduce((a, b) => a + b)).toBeLessThanOrEqual(held.length * LIMITS.initialWindowBytes + creditBytes);

      const fast = take(caller.open("flood", "fast"), 2_000_000);
      await settle();
      expect(await fast).toBeGreaterThanOrEqual(2_000_000);
      expect(closes).toEqual([]);
    }),
    FEW,
  );
});

test("a window bounds the number of tiny frames too", async () => {
  const sent = {};
  const { caller, settle } = simulatedLink(flood(sent, 1));
  caller.open("flood", "tiny");
  await settle();
  expect(sent.tiny).toBeLessThan(LIMITS.initialWindowBytes / 32);
});

test("a cancel at any point ends both sides, gives back the credit, and leaves the link open", async () => {
  await fc.assert(
    fc.asyncProperty(fc.oneof(fc.constant(0), fc.nat(2_000_000)), async (before) => {
      const [sent, creditBytes] = [{}, 3 * LIMITS.initialWindowBytes];
      const { caller, callee, closes, settle } = simulatedLink(flood(sent, 50_000), { credit: { bytes: creditBytes } });
      const call = caller.open("flood", "first");
      take(call, before).then(() => call.cancel());
      await settle();
      await expect(call.result).rejects.toMatchObject({ code: "disconnected" });
      expect([caller.openCalls, callee.openCalls, closes]).toEqual([0, 0, []]);

      const taken = take(caller.open("flood", "second"), 1_000_000);
      await settle();
      expect(sent.second - (await taken)).toBeGreaterThan(LIMITS.initialWindowBytes);
    }),
    FEW,
  );
});

test("an error keeps its code and details, and comes after the bytes sent before it", async () => {
  const { caller, settle } = simulatedLink(async (_, __, call) => {
    await call.send(1, Uint8Array.of(7));
    throw new SandplaneError("output_dropped", "gone", { firstOffset: 3 });
  });
  const call = caller.open("fail", null);
  await settle();
  expect(await call.read()).toEqual({ channel: 1, bytes: Uint8Array.of(7) });
  await expect(call.read()).rejects.toMatchObject({ code: "output_dropped", details: { firstOffset: 3 } });
});

test("a closed link fails its reads, its blocked sends and new calls, and says so once", async () => {
  const { caller, closes, settle } = simulatedLink(never);
  const call = caller.open("hang", null);
  const waits = Promise.allSettled([call.read(), call.send(0, POOL), call.result]);
  await settle();
  for (const why of ["cut", "cut again"]) caller.close(why);
  expect(await waits).toMatchObject(Array(3).fill({ reason: { code: "disconnected", message: "cut" } }));
  expect(() => caller.open("late", null)).toThrow("cut");
  expect(closes).toHaveLength(1);
});

const frameOf = (type, id, payload = new Uint8Array()) => ({ type, channel: 0, id, payload });
const opening = (id) => frameOf(FrameType.call, id, toBytes('{"method":"hang"}'));

test.for([
  ["data beyond its credit", [opening(1), frameOf(FrameType.data, 1, POOL.subarray(0, LIMITS.initialWindowBytes + 1))]],
  ["an id that is in use", [opening(1), opening(1)]],
  ["an id of the other side's", [opening(2)]],
  ["a result for its own call", [opening(1), frameOf(FrameType.result, 1, toBytes("1"))]],
  ["a call that is not JSON", [frameOf(FrameType.call, 1, toBytes("{"))]],
  ["a short credit", [opening(1), frameOf(FrameType.credit, 1, Uint8Array.of(1))]],
  ["too many calls", [1, 3, 5].map(opening)],
])("%s closes the link", ([, frames]) => {
  const { callee, closes } = simulatedLink(never, { maxCalls: 2 });
  callee.receive(encodeFrames(frames));
  expect([closes.length, callee.openCalls]).toEqual([1, 0]);
});

test("garbage never throws, and what cannot be a frame closes the link", async () => {
  const awkward = fc.constantFrom(
    "null",
    '{"method":{"toString":0}}',
    '{"code":{"toString":0},"message":{"toString":0}}',
  );
  const payload = fc.oneof(fc.uint8Array(), fc.json().map(toBytes), awkward.map(toBytes));
  const frame = fc.tuple(fc.constantFrom(...Object.values(FrameType)), fc.nat(4), payload);
  await fc.assert(
    fc.asyncProperty(fc.array(frame, { maxLength: 4 }), async (frames) => {
      const { callee, closes, settle } = simulatedLink(echo);
      const waiting = callee.open("echo", null);
      for (const each of frames) callee.receive(encodeFrames([frameOf(...each)]));
      await settle();
      callee.receive(new Uint8Array(16).fill(255));
      await expect(waiting.result).rejects.toMatchObject({ code: "disconnected" });
      expect([closes.filter(({ message }) => message.includes("broke")).length > 0, callee.openCalls]).toEqual([
        true,
        0,
      ]);
    }),
    { numRuns: 300 },
  );
});
