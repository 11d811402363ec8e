import { SandplaneError } from "../../protocol/errors.ts";

/** A tenant may hold this many places for each that is free, and so 7/8 of them when it is alone. */
const HELD_PER_FREE = 7;
const RETRY_MS = 1000;

/** Shares out a fixed number of places, so that a tenant which holds many leaves some for those which hold few. */
export class Shares {
  readonly #what: string;
  readonly #places: number;
  readonly #held = new Map<string, number>();
  #taken = 0;

  constructor(what: "streams" | "calls", places: number) {
    this.#what = what;
    this.#places = places;
  }

  /** What is `urgent` ends other work, and may take any free place. */
  async hold<T>(tenantId: string, work: () => Promise<T>, urgent = false): Promise<T> {
    const free = this.#places - this.#taken;
    const held = this.#held.get(tenantId) ?? 0;
    if (free === 0 || (!urgent && held >= free * HELD_PER_FREE)) {
      const message = `a runner serves at most ${this.#places} ${this.#what}, and the tenant has its share of ${held}`;
      throw new SandplaneError("rate_limited", message, { field: this.#what, retryAfterMs: RETRY_MS });
    }
    this.#count(tenantId, 1);
    try {
      return await work();
    } finally {
      this.#count(tenantId, -1);
    }
  }

  #count(tenantId: string, change: number): void {
    const held = (this.#held.get(tenantId) ?? 0) + change;
    this.#taken += change;
    if (held > 0) this.#held.set(tenantId, held);
    else this.#held.delete(tenantId);
  }
}
