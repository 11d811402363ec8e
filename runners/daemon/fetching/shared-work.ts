import { unlessAborted } from "./abort.ts";

interface Running<T> {
  way: string;
  done: Promise<T>;
  stop: AbortController;
  waiters: number;
}

/** Runs one piece of work for all who want the same thing at once, and stops it when the last of them has left. */
export class SharedWork<T> {
  readonly #running = new Map<string, Running<T>>();

  has(key: string): boolean {
    return this.#running.has(key);
  }

  /** `way` tells apart attempts at the same thing that may fail for different reasons. */
  async join(key: string, signal: AbortSignal, work: (stop: AbortSignal) => Promise<T>, way = ""): Promise<T> {
    for (;;) {
      signal.throwIfAborted();
      const shared = this.#running.get(key) ?? this.#start(key, work, way);
      shared.waiters++;
      try {
        return await unlessAborted(shared.done, signal);
      } catch (error) {
        // The failure of another way, or of work that all its waiters had left, says nothing about this request.
        if (shared.way === way && !shared.stop.signal.aborted) throw error;
      } finally {
        if (--shared.waiters === 0) shared.stop.abort();
      }
    }
  }

  #start(key: string, work: (stop: AbortSignal) => Promise<T>, way: string): Running<T> {
    const stop = new AbortController();
    const done = work(stop.signal).finally(() => this.#running.delete(key));
    const started = { way, done, stop, waiters: 0 };
    this.#running.set(key, started);
    return started;
  }
}
