import { setImmediate as settle } from "node:timers/promises";
import * as fc from "fast-check";
import { expect, it } from "vitest";
import { Channel } from "../../protocol/call.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { Peer } from "../../protocol/peer.ts";
import { Backlog } from "../../runners/guest/backlog.ts";

const STREAMS = ["stdout", "stderr"];

/** A daemon on a real link. What it has received but not read is lost when it is cut off, as in a crash. */
function attach(backlog, spooled) {
  const end = (side, other, serve?) =>
    new Peer({ side, serve, send: (bytes) => queueMicrotask(() => other().receive(bytes)), close: () => {} });
  const guest = end(
    "listener",
    () => daemon,
    (_, from, call) => backlog.sendTo(call, from).then(() => null),
  );
  const daemon = end("dialer", () => guest);
  const call = daemon.open("attach", { stdout: spooled.stdout.length, stderr: spooled.stderr.length });
  let live = true;
  let reading = Promise.resolve();
  const readOne = async () => {
    const chunk = await call.read();
    if (!chunk || !live) return false;
    const stream = chunk.channel === Channel.stdout ? "stdout" : "stderr";
    spooled[stream] = Buffer.concat([spooled[stream], chunk.bytes]);
    return true;
  };
  return {
    read(count) {
      reading = reading.then(async () => {
        for (let n = 0; n < count && (await readOne().catch(() => false)); n++);
      });
      return reading;
    },
    cut() {
      live = false;
      for (const peer of [guest, daemon]) peer.close("cut");
    },
  };
}

it("delivers each stream once and in order, wherever daemons are cut off", async () => {
  const anyStep = fc.oneof(
    {
      weight: 3,
      arbitrary: fc.record({ stream: fc.constantFrom(...STREAMS), size: fc.integer({ min: 1, max: 1e5 }) }),
    },
    { weight: 2, arbitrary: fc.record({ read: fc.integer({ min: 1, max: 4 }) }) },
    { weight: 1, arbitrary: fc.constant({ restart: true }) },
  );
  // Every word differs, so a gap or a repeat cannot go unseen.
  const source = Buffer.from(Uint32Array.from({ length: 1e6 }, (_, index) => index).buffer);
  const property = fc.asyncProperty(fc.array(anyStep, { maxLength: 40, size: "max" }), async (steps) => {
    const backlog = new Backlog();
    const written = { stdout: 0, stderr: 0 };
    const spooled = { stdout: Buffer.alloc(0), stderr: Buffer.alloc(0) };
    let daemon = attach(backlog, spooled);
    for (const { stream, size, read, restart } of steps) {
      if (stream) {
        backlog.push(Channel[stream], source.subarray(written[stream], written[stream] + size));
        written[stream] += size;
      }
      if (read) void daemon.read(read);
      if (restart) {
        daemon.cut();
        daemon = attach(backlog, spooled);
      }
      await settle();
    }
    backlog.close();
    await daemon.read(Infinity);
    for (const stream of STREAMS) expect(spooled[stream].equals(source.subarray(0, written[stream]))).toBe(true);
  });
  await fc.assert(property, { seed: 1, numRuns: 150 });
});

it("is full while nobody reads, and has room again once somebody does", async () => {
  const backlog = new Backlog();
  for (let frame = 0; frame < 2; frame++) backlog.push(Channel.stdout, new Uint8Array(LIMITS.dataFrameBytes));
  expect(backlog.full).toBe(true);
  const room = backlog.room();
  attach(backlog, { stdout: Buffer.alloc(0), stderr: Buffer.alloc(0) });
  await room;
  expect(backlog.full).toBe(false);
});
