import { sleep, withDeadline } from "../../../protocol/async.ts";
import { atRest, type Measured } from "../../../protocol/usage.ts";
import type { Sandbox } from "../sandbox.ts";
import { MiB, meterOf } from "./meter.ts";

/** Two periods of the kernel's cpu limit. */
const WINDOW_MS = 200;
const DISK_MS = 5000;

const rounded = (value: number): number => Math.round(value * 1000) / 1000;

export async function metricsOf(sandbox: Sandbox): Promise<Measured> {
  const { run } = sandbox;
  const meter = run && meterOf(run);
  if (!run || !meter) return atRest("stopped");
  const late = (): Error => new Error("the guest did not answer");
  const diskMb = withDeadline(run.peer.request("usage.diskBytes", null), DISK_MS, late).then(
    ({ result }) => (Number.isFinite(result) ? rounded(result / MiB) : null),
    () => null,
  );
  try {
    const before = await meter.read();
    const since = performance.now();
    await sleep(WINDOW_MS);
    const { cpuMs, memoryBytes, pids } = await meter.read();
    return {
      state: sandbox.record.state,
      cpus: rounded(Math.max(0, cpuMs - before.cpuMs) / (performance.now() - since)),
      cpuSeconds: rounded(cpuMs / 1000),
      memoryMb: rounded(memoryBytes / MiB),
      pids,
      diskMb: await diskMb,
      measuredBy: meter.counters ? "host" : "guest",
    };
  } catch (error) {
    if (run.ending === "killed" || run.peer.closed) return atRest("stopped");
    throw error;
  }
}
