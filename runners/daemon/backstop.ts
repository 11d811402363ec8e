import { withDeadline } from "../../protocol/async.ts";
import { hasCode } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Run } from "./run.ts";

const CHECK_MS = 1000;
const RECHECK_MS = 10_000;

async function isHung({ peer }: Run): Promise<boolean> {
  const answer = peer.request("guest.quietMs", null);
  const wait = (): Promise<unknown> => withDeadline(answer, LIMITS.guestSilenceMs / 2, () => new Error("late"));
  // In two halves, because a daemon that was itself held up sees its timer before an answer that has long been there.
  return wait()
    .catch(wait)
    .then(
      () => false,
      (error) => !hasCode(error, "disconnected"),
    );
}

/**
 * The guest keeps an exec's timeout, so one that hangs would keep the exec for ever. An exec can also be late for good
 * reasons, such as a pause or a slow reader, and so only silence counts. Returns what cancels it.
 */
export function backstop(run: Run, dueAt: number, onHung: () => void): () => void {
  let cancelled = false;
  const check = async (): Promise<void> => {
    const hung = !run.peer.closed && (await isHung(run));
    if (cancelled) return;
    if (hung) onHung();
    timer = setTimeout(check, RECHECK_MS).unref();
  };
  let timer = setTimeout(check, Math.min(LIMITS.timeoutMs, Math.max(0, dueAt - Date.now())) + CHECK_MS).unref();
  return () => {
    cancelled = true;
    clearTimeout(timer);
  };
}
