import { writeSync } from "node:fs";

/** Open `tasks` files of two cgroups in one v1 hierarchy. */
export interface Hop {
  there: number;
  home: number;
}

/**
 * Runs `spawn` with this thread moved into other v1 cgroups, so that the child is born in them. A thread moves
 * itself in microseconds, while moving the child takes milliseconds in which it would have no limits.
 */
export function spawnWithin<T>(hops: Hop[], spawn: () => T): T {
  try {
    for (const { there } of hops) writeSync(there, "0");
    return spawn();
  } finally {
    for (const { home } of hops) writeSync(home, "0");
  }
}
