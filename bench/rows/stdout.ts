import { timed } from "../harness/timing.ts";
import { startRelay } from "../relay/start.ts";
import type { Row } from "./row.ts";
import { expectBytes, expectSuccess, openSandbox } from "./steps.ts";

const MIB = 2 ** 20;
const SAMPLE_MIB = 256;
const WARM_UP_MIB = 32;

async function mibASecond(transfer: (bytes: number) => Promise<void>): Promise<number[]> {
  return [(SAMPLE_MIB * 1000) / (await timed(() => transfer(SAMPLE_MIB * MIB)))];
}

export const stdoutRate: Row = {
  name: "stdout",
  title: `${SAMPLE_MIB} MiB of stdout`,
  unit: "MiB/s",
  target: { against: "baseline", ratio: 0.6 },
  pool: true,
  rounds: { full: 3, quick: 1 },
  async prepare(contender) {
    const sandbox = await openSandbox(contender);
    const transfer = async (bytes: number): Promise<void> =>
      expectSuccess(await contender.stream(sandbox, ["head", "-c", String(bytes), "/dev/zero"]), bytes);
    await transfer(WARM_UP_MIB * MIB);
    return { turn: () => mibASecond(transfer), finish: () => contender.remove(sandbox) };
  },
  async baseline() {
    const { frameKib, download } = await startRelay();
    return {
      name: `the bare relay (${frameKib} KiB frames)`,
      turn: () => mibASecond(async (bytes) => expectBytes(await download(bytes), bytes)),
    };
  },
};
