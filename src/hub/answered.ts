import { withDeadline } from "../../protocol/async.ts";
import { SandplaneError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";

/** Pings show that a daemon runs, not that it serves calls. One that is stuck counts as silent. */
export function answered<T>(reply: Promise<T>): Promise<T> {
  const late = (): Error =>
    new SandplaneError("runner_offline", "the runner did not answer", { silentMs: LIMITS.answerMs });
  return withDeadline(reply, LIMITS.answerMs, late);
}
