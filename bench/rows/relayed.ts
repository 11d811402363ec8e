import { randomBytes } from "node:crypto";
import { LIMITS } from "../../protocol/limits.ts";
import { interruption } from "../harness/cleanup.ts";
import type { Http } from "../harness/http.ts";
import { timed } from "../harness/timing.ts";
import { bareRelay } from "../relay/start.ts";
import type { Trial } from "./row.ts";
import { expectBytes, MIB, mibASecond } from "./steps.ts";

const FRAME_KIB = [64, 128, 256, 512, 1024];
const TRIAL_BYTES = 32 * MIB;
const TRIALS = 3;

let part: Buffer | undefined;

/** Sends random bytes in parts, one after another, as a client must to get past Cloudflare's limit on a body. */
export async function inParts(bytes: number, send: (part: Buffer, offset: number) => Promise<unknown>): Promise<void> {
  part ??= randomBytes(LIMITS.uploadPartBytes);
  for (let offset = 0; offset < bytes; offset += part.length) {
    interruption.throwIfAborted();
    await send(part.subarray(0, bytes - offset), offset);
  }
}

const urlOf = (bytes: number, frameKib: number): string => `/?bytes=${bytes}&frameBytes=${frameKib * 1024}`;

const TRANSFERS = {
  download: async (relay: Http, frameKib: number, bytes: number): Promise<void> =>
    expectBytes(await relay.countBytes(urlOf(bytes, frameKib)), bytes),
  upload: (relay: Http, frameKib: number, bytes: number): Promise<void> =>
    inParts(bytes, async (body) =>
      expectBytes(Number(await relay.send("PUT", urlOf(body.length, frameKib), body)), body.length),
    ),
};

/** The bare relay, at the frame size that is fastest in this direction on this machine. */
export async function relayBaseline(direction: keyof typeof TRANSFERS, mib: number): Promise<Trial & { name: string }> {
  const relay = await bareRelay();
  const transfer = TRANSFERS[direction];
  const candidates = FRAME_KIB.map((frameKib) => ({ frameKib, ms: Number.POSITIVE_INFINITY }));
  for (let trial = 0; trial < TRIALS; trial++) {
    for (const candidate of candidates) {
      candidate.ms = Math.min(candidate.ms, await timed(() => transfer(relay, candidate.frameKib, TRIAL_BYTES)));
    }
  }
  const { frameKib } = candidates.reduce((best, candidate) => (candidate.ms < best.ms ? candidate : best));
  return {
    name: `the bare relay (${frameKib} KiB frames)`,
    turn: () => mibASecond(mib, (bytes) => transfer(relay, frameKib, bytes)),
  };
}
