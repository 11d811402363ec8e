import { Signal, Turns } from "../../protocol/async.ts";
import type { Trees } from "./tree.ts";

interface Countdown {
  leftMs: number;
  fire: () => void;
  since: number;
  timer?: Timer;
}

/** Holds the workload still, for a pause or for as long as a snapshot reads its files. Timeouts stand still with it. */
export class Freezer {
  readonly #trees: Trees;
  readonly #turns = new Turns();
  readonly #thawed = new Signal();
  readonly #countdowns = new Set<Countdown>();
  #paused = false;
  #holds = 0;
  #frozen = false;

  /** All that starts a process or changes files passes here, so whoever watches for that needs no timer. */
  onWork: () => void = () => {};

  constructor(trees: Trees) {
    this.#trees = trees;
  }

  get frozen(): boolean {
    return this.#frozen;
  }

  async thawed(): Promise<void> {
    while (this.#frozen) await this.#thawed.wait();
  }

  /** Runs `work`, which starts a process or changes files, in a moment when the workload is not frozen. */
  async whenThawed<T>(work: () => T): Promise<Awaited<T>> {
    this.onWork();
    while (this.#frozen) await this.#thawed.wait();
    return await work();
  }

  setPaused(paused: boolean): Promise<void> {
    this.#paused = paused;
    return this.#apply();
  }

  async hold<T>(work: () => Promise<T>): Promise<T> {
    this.#holds++;
    try {
      await this.#apply();
      return await work();
    } finally {
      this.#holds--;
      await this.#apply();
    }
  }

  /** A timer that counts only the time in which the workload can run. Returns what cancels it. */
  after(ms: number, fire: () => void): () => void {
    const countdown: Countdown = { leftMs: ms, fire, since: 0 };
    this.#countdowns.add(countdown);
    if (!this.#frozen) this.#count(countdown);
    return () => {
      clearTimeout(countdown.timer);
      this.#countdowns.delete(countdown);
    };
  }

  #count(countdown: Countdown): void {
    countdown.since = performance.now();
    countdown.timer = setTimeout(countdown.fire, Math.max(0, countdown.leftMs));
  }

  #apply(): Promise<void> {
    return this.#turns.take(async () => {
      const wanted = this.#paused || this.#holds > 0;
      if (wanted === this.#frozen) return;
      if (!wanted) return this.#thaw();
      this.#frozen = true;
      for (const countdown of this.#countdowns) {
        clearTimeout(countdown.timer);
        countdown.leftMs -= performance.now() - countdown.since;
      }
      await this.#trees.freeze().catch((error) => {
        // Whoever is next in turn must not take a freeze that failed for one that holds.
        this.#thaw();
        throw error;
      });
    });
  }

  #thaw(): void {
    this.#frozen = false;
    for (const countdown of this.#countdowns) this.#count(countdown);
    this.#trees.thaw();
    this.#thawed.notify();
  }
}
