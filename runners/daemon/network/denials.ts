import { sleep } from "../../../protocol/async.ts";
import { DENIAL_BATCH, type Denial } from "../../../protocol/denials.ts";
import { messageOf } from "../../../protocol/errors.ts";
import type { Services } from "../services.ts";

const EVERY_MS = 1000;
const ATTEMPTS = 3;
/** Different ones that wait to be sent. A sandbox's further ones are only counted. */
const PER_SANDBOX = 20;
const MOST_SANDBOXES = 10_000;
const OTHERS = { host: "*", port: null, reason: "more denials than are listed one by one" };

export type Refusal = Pick<Denial, "host" | "port" | "reason">;
type Tally = Refusal & { count: number; at: number };

/** Tells the hub of denials, for the audit log: a batch a second, with each sandbox in its turn. */
export class Denials {
  readonly #services: Pick<Services, "uplink" | "log">;
  readonly #waiting = new Map<string, Map<string, Tally>>();
  #sending = false;

  constructor(services: Pick<Services, "uplink" | "log">) {
    this.#services = services;
  }

  add(sandboxId: string, refusal: Refusal): void {
    const own = this.#waiting.get(sandboxId) ?? new Map<string, Tally>();
    if (own.size === 0 && this.#waiting.size >= MOST_SANDBOXES) return;
    const listed = own.size < PER_SANDBOX || own.has(JSON.stringify(refusal)) ? refusal : OTHERS;
    const key = JSON.stringify(listed);
    const tally = own.get(key) ?? { ...listed, count: 0, at: performance.now() };
    tally.count++;
    this.#waiting.set(sandboxId, own.set(key, tally));
    if (!this.#sending) void this.#sendAll();
  }

  #take(): Denial[] {
    const batch: Denial[] = [];
    for (const [sandboxId, own] of this.#waiting) {
      if (batch.length + own.size > DENIAL_BATCH) break;
      this.#waiting.delete(sandboxId);
      for (const { at, ...tally } of own.values())
        batch.push({ sandboxId, ...tally, agoMs: Math.round(performance.now() - at) });
    }
    return batch;
  }

  async #sendAll(): Promise<void> {
    this.#sending = true;
    while (this.#waiting.size > 0) {
      await sleep(EVERY_MS);
      await this.#send(this.#take());
    }
    this.#sending = false;
  }

  async #send(batch: Denial[], attempt = 1): Promise<void> {
    try {
      await this.#services.uplink.request("denials", batch);
    } catch (error) {
      if (attempt < ATTEMPTS) return sleep(EVERY_MS).then(() => this.#send(batch, attempt + 1));
      this.#services.log.warn({ cause: messageOf(error), denials: batch }, "could not report these denials");
    }
  }
}
