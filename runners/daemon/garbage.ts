import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";

const COLLECT_EVERY_BYTES = 4 * 1024 * 1024;

// On a small heap, V8 can set its next full collection so close that the buffers in flight trigger one after another.
setFlagsFromString("--heap-growing-percent=200");
setFlagsFromString("--expose-gc");
const collect: (options: { type: "minor" }) => void = runInNewContext("gc");
let moved = 0;

/**
 * A stream makes many large buffers and few objects, so V8 sees no reason for a young collection, and then reclaims
 * the buffers with full ones. Those took half of the daemon's time in a transfer; a young one takes well under 1 ms.
 */
export function noteTraffic(bytes: number): void {
  moved += bytes;
  if (moved < COLLECT_EVERY_BYTES) return;
  moved = 0;
  collect({ type: "minor" });
}
