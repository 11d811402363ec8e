import { relayBaseline } from "./relayed.ts";
import type { Row } from "./row.ts";
import { expectSuccess, MIB, mibASecond, openSandbox } from "./steps.ts";

const SAMPLE_MIB = 256;
const WARM_UP_MIB = 32;

export function stdoutOf(mib: number): Row {
  return {
    name: "stdout",
    title: `${mib} MiB of stdout`,
    unit: "MiB/s",
    pool: true,
    rounds: { full: 3, quick: 1 },
    async prepare(contender) {
      const sandbox = await openSandbox(contender);
      const transfer = async (bytes: number): Promise<void> =>
        expectSuccess(await contender.stream(sandbox, ["head", "-c", String(bytes), "/dev/zero"]), bytes);
      await transfer(WARM_UP_MIB * MIB);
      return { turn: () => mibASecond(mib, transfer), finish: () => contender.remove(sandbox) };
    },
  };
}

export const stdoutRate: Row = {
  ...stdoutOf(SAMPLE_MIB),
  target: { against: "baseline", ratio: 0.6 },
  baseline: () => relayBaseline("download", SAMPLE_MIB),
};
