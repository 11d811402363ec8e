import { backoffMs } from "../../protocol/async.ts";
import { hasCode } from "../../protocol/errors.ts";

const FIRST_PAUSE_MS = 50;
const LONGEST_PAUSE_MS = 3000;
const LONGEST_ASKED_MS = 5000;

/** The wait that a 429 asks for, if it is short. One that names a sandbox has failed it, which no repeat undoes. */
function shortWaitOf(error: unknown): number | undefined {
  if (!hasCode(error, "rate_limited", "quota_exceeded") || error.details.sandboxId) return undefined;
  const { retryAfterMs = Infinity } = error.details;
  return retryAfterMs <= LONGEST_ASKED_MS ? retryAfterMs : undefined;
}

function pause(ms: number, signal: AbortSignal | undefined): Promise<void> {
  return new Promise((resolve) => {
    const wake = (): void => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", wake);
      resolve();
    };
    const timer = setTimeout(wake, ms);
    signal?.addEventListener("abort", wake);
  });
}

/** Paces the attempts at one operation, and gives up once it has failed for too long without progress. */
export class Retry {
  readonly #budgetMs: () => number;
  readonly #signal: AbortSignal | undefined;
  #failures = 0;
  #failingSince = 0;

  constructor(budgetMs: () => number, signal: AbortSignal | undefined) {
    this.#budgetMs = budgetMs;
    this.#signal = signal;
  }

  progressed(): void {
    this.#failures = 0;
  }

  /** Resolves when it is time for the next attempt, or throws `error` if there is to be none. */
  async after(error: unknown): Promise<void> {
    this.#signal?.throwIfAborted();
    if (this.#failures === 0) this.#failingSince = Date.now();
    const askedMs = hasCode(error, "disconnected", "runner_offline") ? 0 : shortWaitOf(error);
    if (askedMs === undefined || Date.now() + askedMs - this.#failingSince >= this.#budgetMs()) throw error;
    // The backoff on top spreads out callers that were all told the same time.
    await pause(askedMs + backoffMs(this.#failures++, FIRST_PAUSE_MS, LONGEST_PAUSE_MS), this.#signal);
    this.#signal?.throwIfAborted();
  }
}
