import type { Contender } from "../contender.ts";
import { timed } from "../harness/timing.ts";
import { allDone } from "../harness/waiting.ts";
import type { Row } from "./row.ts";
import { openSandboxes, removeSandboxes, repeatFor, runTrue } from "./steps.ts";

const CLIENTS = 16;
const WARM_UP_MS = 500;
const TURN_MS = 1500;

/** Each client starts execs back to back until the time is up, and the clock runs until the last one has ended. */
async function execsASecond(contender: Contender, sandboxes: string[], ms: number): Promise<number> {
  let execs = 0;
  const client = (sandbox: string): Promise<void> =>
    repeatFor(ms, async () => {
      await runTrue(contender, sandbox);
      execs++;
    });
  const elapsed = await timed(() => allDone(sandboxes.map(client)));
  return (execs * 1000) / elapsed;
}

export const execThroughput: Row = {
  name: "throughput",
  title: `execs a second, ${CLIENTS} clients with a sandbox each`,
  unit: "execs/s",
  target: { against: "peer", ratio: 8 },
  pool: true,
  rounds: { full: 3, quick: 1 },
  async prepare(contender) {
    const sandboxes = await openSandboxes(contender, CLIENTS);
    await execsASecond(contender, sandboxes, WARM_UP_MS);
    return {
      turn: async () => [await execsASecond(contender, sandboxes, TURN_MS)],
      finish: () => removeSandboxes(contender, sandboxes),
    };
  },
};
