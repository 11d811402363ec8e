import { cpus } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { interruption } from "./cleanup.ts";

const POLL_MS = 50;
const SETTLE_MS = 3000;
const QUIET_WINDOW_MS = 100;
/** A third of one core. */
const QUIET_BUSY_MS = QUIET_WINDOW_MS / 3;

export function pause(ms: number): Promise<void> {
  return sleep(ms, undefined, { signal: interruption });
}

/** Polls until `check` holds, and says whether it did in time. Ctrl-C does not end it: the clean-up uses it too. */
export async function poll(check: () => boolean | Promise<boolean>, timeoutMs: number): Promise<boolean> {
  const deadline = performance.now() + timeoutMs;
  while (!(await check())) {
    if (performance.now() > deadline) return false;
    await sleep(POLL_MS);
  }
  return true;
}

function busyMs(): number {
  return cpus().reduce((sum, { times }) => sum + times.user + times.nice + times.sys, 0);
}

/** Waits for the machine to go quiet, so that one contender's background work is not charged to the next. */
export async function settle(): Promise<void> {
  for (let waited = 0; waited < SETTLE_MS; waited += QUIET_WINDOW_MS) {
    const before = busyMs();
    await pause(QUIET_WINDOW_MS);
    if (busyMs() - before <= QUIET_BUSY_MS) return;
  }
}

/** Like `Promise.all`, but a failure leaves nothing in flight for the clean-up to race with. */
export async function allDone<Value>(tasks: Promise<Value>[]): Promise<Value[]> {
  await Promise.allSettled(tasks);
  return Promise.all(tasks);
}
