import { timed } from "../harness/timing.ts";
import { settle } from "../harness/waiting.ts";
import type { Row } from "./row.ts";
import { openSandbox, repeat, repeatFor, runTrue } from "./steps.ts";

const WARM_UP_MS = 1000;
const WARM_UP_EXECS = 2;
const SAMPLES_A_TURN = 20;
const IDLE_MS = 30_000;

export const warmExec: Row = {
  name: "exec",
  title: "warm exec of `true`",
  unit: "ms",
  target: { against: "peer", ratio: 10 },
  pool: true,
  rounds: { full: 5, quick: 1 },
  async prepare(contender) {
    const first = await openSandbox(contender);
    await repeatFor(WARM_UP_MS, () => runTrue(contender, first));
    await contender.remove(first);
    return {
      async turn() {
        // A new sandbox each turn, because Podman slows down as a container's past execs pile up.
        const sandbox = await openSandbox(contender);
        await settle();
        await repeat(WARM_UP_EXECS, () => runTrue(contender, sandbox));
        const samples = await repeat(SAMPLES_A_TURN, () => timed(() => runTrue(contender, sandbox)));
        await contender.remove(sandbox);
        return samples;
      },
    };
  },
};

export const idleExec: Row = {
  name: "idle",
  title: `exec after ${IDLE_MS / 1000} s of idleness`,
  unit: "ms",
  pool: true,
  rounds: { full: 2, quick: 1 },
  idleMs: IDLE_MS,
  async prepare(contender) {
    const sandbox = await openSandbox(contender);
    return {
      // One sample only: it leaves the contender warm.
      turn: async () => [await timed(() => runTrue(contender, sandbox))],
      finish: () => contender.remove(sandbox),
    };
  },
};
