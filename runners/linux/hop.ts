import { readdirSync, writeSync } from "node:fs";

/** Open `tasks` files of two cgroups in one v1 hierarchy. */
export interface Hop {
  there: number;
  home: number;
}

const threads = (): string[] => readdirSync("/proc/self/task");

/**
 * Runs `spawn` with this thread moved into other v1 cgroups, so that the child is born in them. A thread moves
 * itself in microseconds, while moving the child takes milliseconds in which it would have no limits.
 */
export function spawnWithin<T>(hops: Hop[], spawn: () => T): T {
  if (hops.length === 0) return spawn();
  const before = threads();
  try {
    for (const { there } of hops) writeSync(there, "0");
    return spawn();
  } finally {
    for (const { home } of hops) writeSync(home, "0");
    // A thread that the runtime started meanwhile would be frozen with the workload, and keep its cgroups busy.
    for (const thread of threads().filter((each) => !before.includes(each))) bringHome(thread, hops);
  }
}

function bringHome(thread: string, hops: Hop[]): void {
  try {
    for (const { home } of hops) writeSync(home, thread);
  } catch (error) {
    if ((error as { code?: string }).code !== "ESRCH") throw error;
  }
}
