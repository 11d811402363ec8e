import { LIMITS } from "../../protocol/limits.ts";
import type { Polled } from "../../protocol/link.ts";

const REMEMBERED_MS = 5 * 60_000;

/** Long work that the control plane asks after by id, so that it runs once however often the link is cut. */
export class Jobs {
  readonly #jobs = new Map<string, Promise<unknown>>();

  has(id: string): boolean {
    return this.#jobs.has(id);
  }

  async poll<T>(id: string, start: () => Promise<T>): Promise<Polled<T>> {
    const job = (this.#jobs.get(id) as Promise<T> | undefined) ?? this.#start(id, start);
    const pending = Promise.withResolvers<Polled<T>>();
    const timer = setTimeout(pending.resolve, LIMITS.longPollMs, { done: false });
    try {
      return await Promise.race([job.then((value) => ({ done: true, value }) as const), pending.promise]);
    } finally {
      clearTimeout(timer);
    }
  }

  #start<T>(id: string, start: () => Promise<T>): Promise<T> {
    const job = start();
    this.#jobs.set(id, job);
    void job.catch(() => {}).then(() => setTimeout(() => this.#jobs.delete(id), REMEMBERED_MS).unref());
    return job;
  }
}
