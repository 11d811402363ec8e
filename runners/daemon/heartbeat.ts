import { rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { LIMITS } from "../../protocol/limits.ts";

const fileOf = (base: string): string => join(base, "heartbeat");

/** Keeps a file fresh while the runner is connected, so that a health check needs no port. */
export function beat(base: string, isConnected: () => boolean): { now(): void; stop(): void } {
  const now = (): void => {
    try {
      if (isConnected()) writeFileSync(fileOf(base), "");
    } catch {
      // A runner that cannot write to its base is not healthy, which is what the check then says.
    }
  };
  const timer = setInterval(now, LIMITS.pingMs);
  const stop = (): void => {
    clearInterval(timer);
    rmSync(fileOf(base), { force: true });
  };
  return { now, stop };
}

/** Undefined where no runner has connected, or it has been stopped. */
export function isBeating(base: string): boolean | undefined {
  const stats = statSync(fileOf(base), { throwIfNoEntry: false });
  return stats && Date.now() - stats.mtimeMs < LIMITS.silenceMs;
}
