import type { Env } from "../../env.ts";

/**
 * A socket is one invocation of the Worker, with 10,000 subrequests and 30 s of cpu time for life. These stay well
 * within both, with room for the token's lease, which takes 380 reads in that time.
 */
const ALLOWANCE = { ms: 30 * 60_000, calls: 500, messages: 50_000, bytes: 512 * 1024 * 1024 };

/** Says when a socket should give way to a new one. */
export class Budget {
  readonly #left = { ...ALLOWANCE };
  readonly #onSpent: () => void;
  readonly #timer: number;

  constructor(onSpent: () => void) {
    this.#onSpent = onSpent;
    this.#timer = setTimeout(onSpent, ALLOWANCE.ms);
  }

  /** The same bindings, but every call to a hub counts, retries included. Each call takes a new stub. */
  meter(env: Env): Env {
    const getByName: Env["HUB"]["getByName"] = (name) => {
      this.#spend("calls", 1);
      return env.HUB.getByName(name);
    };
    return { ...env, HUB: { getByName } as Env["HUB"] };
  }

  noteMessage(bytes: number): void {
    this.#spend("messages", 1);
    this.#spend("bytes", bytes);
  }

  close(): void {
    clearTimeout(this.#timer);
  }

  #spend(what: keyof typeof ALLOWANCE, amount: number): void {
    this.#left[what] -= amount;
    if (this.#left[what] < 0) this.#onSpent();
  }
}
