import { withDeadline } from "../../protocol/async.ts";
import { SandplaneError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";

/** A runner ends even its longest wait after `longPollMs`. */
const ANSWER_MS = LIMITS.longPollMs * 1.5;

/** Pings show that a daemon runs, not that it serves calls. One that is stuck counts as silent. */
export function answered<T>(reply: Promise<T>): Promise<T> {
  const late = (): Error => new SandplaneError("runner_offline", "the runner did not answer", { silentMs: ANSWER_MS });
  return withDeadline(reply, ANSWER_MS, late);
}
