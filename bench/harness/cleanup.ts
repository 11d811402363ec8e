import { setMaxListeners } from "node:events";
import { log, messageOf } from "./log.ts";

type Step = () => unknown;

const steps: Step[] = [];
const controller = new AbortController();

/** Aborted by Ctrl-C. Work stops at its next wait, so that nothing is started after the clean-up begins. */
export const interruption: AbortSignal = controller.signal;
setMaxListeners(0, interruption);

/** Steps run in the reverse of the order in which they were deferred. */
export function defer(step: Step): void {
  steps.push(step);
}

/** Runs `work`, then every deferred step, however `work` ended. */
export async function withCleanup(work: () => Promise<void>): Promise<void> {
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
    process.on(signal, () => controller.abort());
  }
  // A closed terminal or pipe must not crash the process before it has cleaned up.
  for (const output of [process.stdout, process.stderr]) output.on("error", () => controller.abort());
  try {
    await work();
  } finally {
    log("Cleaning up");
    for (let step = steps.pop(); step; step = steps.pop()) {
      try {
        await step();
      } catch (error) {
        log(`Clean-up failed: ${messageOf(error)}`);
        process.exitCode = 1;
      }
    }
  }
}
