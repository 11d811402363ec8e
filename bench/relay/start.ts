import { join } from "node:path";
import { Http } from "../harness/http.ts";
import { log } from "../harness/log.ts";
import { scratchFolder } from "../harness/scratch.ts";
import { freePort, LOOPBACK, startService } from "../harness/service.ts";
import { timed } from "../harness/timing.ts";
import { OFFLINE_ENV } from "../product/launch.ts";

const FRAME_KIB = [64, 128, 256, 512, 1024];
const TRIAL_BYTES = 32 * 2 ** 20;
const TRIALS = 3;

export interface Relay {
  frameKib: number;
  /** Has the relay carry this many bytes, and returns how many arrived. */
  download(bytes: number): Promise<number>;
}

/** Starts the bare relay, set to the frame size that is fastest on this machine. */
export async function startRelay(): Promise<Relay> {
  log("Starting the bare relay");
  const port = await freePort();
  const http = new Http({ host: LOOPBACK, port });
  const withFrames = (frameKib: number): Relay => ({
    frameKib,
    download: (bytes) => http.countBytes(`/?bytes=${bytes}&frameBytes=${frameKib * 1024}`),
  });
  await startService({
    name: "relay",
    argv: [process.execPath, join(import.meta.dirname, "server.ts"), LOOPBACK, String(port)],
    env: { ...OFFLINE_ENV, TMPDIR: scratchFolder("relay") },
    isReady: async () => (await withFrames(1).download(1)) === 1,
  });

  const candidates = FRAME_KIB.map((frameKib) => ({ relay: withFrames(frameKib), ms: Number.POSITIVE_INFINITY }));
  for (let trial = 0; trial < TRIALS; trial++) {
    for (const candidate of candidates) {
      candidate.ms = Math.min(candidate.ms, await timed(() => candidate.relay.download(TRIAL_BYTES)));
    }
  }
  return candidates.reduce((best, candidate) => (candidate.ms < best.ms ? candidate : best)).relay;
}
