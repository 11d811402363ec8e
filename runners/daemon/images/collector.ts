import { existsSync, statSync } from "node:fs";
import { join } from "node:path";
import { Slot } from "../../backends/slot.ts";
import { diskShortage } from "../../backends/space.ts";
import type { ImageStore } from "./store.ts";
import { SYSTEM_PREFIX } from "./system.ts";

/** Removes the images that nothing needs. */
export class Collector {
  readonly #store: ImageStore;
  readonly #keepMs: number;
  readonly #openedAt = Date.now();
  /** An id is here once for each reason to keep it. */
  readonly #kept: string[] = [];
  #dropping: { id: string; done: Promise<unknown> } | undefined;
  #running: Promise<void> | undefined;

  constructor(store: ImageStore, keepMs: number) {
    this.#store = store;
    this.#keepMs = keepMs;
  }

  keepForGood(id: string): void {
    this.#kept.push(id);
  }

  /** The image stays while `work` runs, which starts only when no backend is in the middle of dropping it. */
  async keeping<T>(id: string, work: () => T | Promise<T>): Promise<T> {
    this.#kept.push(id);
    try {
      if (this.#dropping?.id === id) await this.#dropping.done;
      return await work();
    } finally {
      // Its caller takes it over within this turn of the event loop.
      setImmediate(() => this.#kept.splice(this.#kept.indexOf(id), 1));
    }
  }

  collect(inUse: () => Set<string>, drop: (id: string) => Promise<void>): Promise<void> {
    this.#running ??= this.#collect(inUse, drop).finally(() => {
      this.#running = undefined;
    });
    return this.#running;
  }

  async #collect(inUse: () => Set<string>, drop: (id: string) => Promise<void>): Promise<void> {
    const store = this.#store;
    const failures: unknown[] = [];
    const needed = (): Set<string> => new Set([...inUse(), ...this.#kept, ...store.imported.all().map(({ id }) => id)]);
    const neededAtFirst = needed();
    for (const id of neededAtFirst) store.touch(id);
    const unused = store.ids().filter((id) => !neededAtFirst.has(id));
    for (const id of unused.sort((a, b) => store.touchedAt(a) - store.touchedAt(b))) {
      if (!this.#isDue(id) || needed().has(id)) continue;
      const done = drop(id);
      this.#dropping = { id, done: done.catch(() => {}) };
      await done.then(() => (needed().has(id) ? undefined : store.remove(id))).catch((error) => failures.push(error));
    }
    for (const name of store.pulled.all()) if (!store.has(name.id)) store.pulled.delete(name);
    // Earlier releases kept the system image there.
    const roots = join(store.base, "roots");
    if (existsSync(roots) && !this.#hasAdoptedGuests()) await store.removeFolder(roots);
    await store.sweepDrafts();
    if (failures.length > 0) throw failures[0];
  }

  #isDue(id: string): boolean {
    if (id.startsWith(SYSTEM_PREFIX)) return !this.#hasAdoptedGuests();
    return Date.now() - this.#store.touchedAt(id) >= this.#keepMs || diskShortage(this.#store.base) !== undefined;
  }

  /** Only a guest that an earlier daemon started can stand on another system image than this daemon's. */
  #hasAdoptedGuests(): boolean {
    return Slot.all(this.#store.base).some((slot) => {
      const startedAt = statSync(slot.socket, { throwIfNoEntry: false })?.mtimeMs ?? Infinity;
      return startedAt < this.#openedAt && slot.readNote() !== undefined;
    });
  }
}
