import { relayBaseline } from "./relayed.ts";
import type { Row } from "./row.ts";
import { expectSuccess, MIB, mibASecond, openSandbox } from "./steps.ts";

const SAMPLE_MIB = 256;
const WARM_UP_MIB = 32;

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
    return { turn: () => mibASecond(SAMPLE_MIB, transfer), finish: () => contender.remove(sandbox) };
  },
  baseline: () => relayBaseline("download", SAMPLE_MIB),
};
