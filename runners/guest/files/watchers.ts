import { Signal } from "../../../protocol/async.ts";
import { toBytes } from "../../../protocol/bytes.ts";
import { type Call, Channel } from "../../../protocol/call.ts";
import { SandplaneError } from "../../../protocol/errors.ts";
import type { FileEvent, WatcherSpec } from "../../../protocol/files.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import type { Actor } from "./actor.ts";
import { errno, fileError, missedChanges } from "./errors.ts";
import { PAGE_CHARACTERS } from "./list.ts";
import { watchFolder } from "./watch.ts";

/** A watch that holds its latest events, so that a reader can come back for them. */
class Watcher {
  readonly ready: Promise<void>;
  readonly #closing = Promise.withResolvers<void>();
  readonly #changed = new Signal();
  readonly #lines: string[] = [];
  #closed = false;
  #dropped = 0;
  #characters = 0;
  #failure: SandplaneError | undefined;
  #readers = 0;
  #expiry: Timer | undefined;
  #taken = { changeId: "", start: 0, end: 0 };

  constructor(spec: WatcherSpec, as: Actor) {
    const { promise, resolve, reject } = Promise.withResolvers<void>();
    this.ready = promise;
    const tell = (lines: string[]): void => {
      resolve();
      this.#hold(lines);
    };
    watchFolder({ ...spec, exact: true }, as, this, tell).catch((error) => {
      this.#failure = fileError(error, spec.path);
      reject(this.#failure);
      this.#changed.notify();
    });
    this.ready.catch(() => this.close());
    this.#expireIn(LIMITS.watcherIdleMs);
  }

  get closed(): boolean {
    return this.#closed;
  }

  onClose(listener: () => void): void {
    void this.#closing.promise.then(listener);
  }

  close(): void {
    this.#closed = true;
    clearTimeout(this.#expiry);
    this.#closing.resolve();
    this.#changed.notify();
  }

  /** A repeat gets the same events again, since the first answer may have been lost. */
  take(changeId: string): FileEvent[] {
    this.#expireIn(LIMITS.watcherIdleMs);
    const start = changeId === this.#taken.changeId ? this.#taken.start : this.#taken.end;
    const lines = this.#after(start);
    this.#taken = { changeId, start, end: start + lines.length };
    return lines.map((line) => JSON.parse(line));
  }

  async follow(seen: number, call: Call): Promise<void> {
    this.#readers++;
    clearTimeout(this.#expiry);
    call.onClose(() => this.#changed.notify());
    try {
      await call.send(Channel.data, toBytes("\n"));
      for (let at = seen; !call.closed && !this.#closed; ) {
        const lines = this.#after(at);
        at += lines.length;
        await (lines.length > 0 ? call.send(Channel.data, toBytes(lines.join(""))) : this.#changed.wait());
      }
    } finally {
      if (--this.#readers === 0) this.#expireIn(LIMITS.readerGraceMs);
    }
  }

  #expireIn(ms: number): void {
    clearTimeout(this.#expiry);
    if (!this.#closed) this.#expiry = setTimeout(() => this.close(), ms);
  }

  #hold(lines: string[]): void {
    for (const line of lines) {
      this.#lines.push(line);
      this.#characters += line.length;
    }
    for (; this.#characters > LIMITS.watcherCharacters; this.#dropped++)
      this.#characters -= (this.#lines.shift() as string).length;
    this.#changed.notify();
  }

  #after(seen: number): string[] {
    if (seen < this.#dropped) throw missedChanges();
    const lines: string[] = [];
    for (let at = seen - this.#dropped, characters = 0; at < this.#lines.length && characters < PAGE_CHARACTERS; at++) {
      const line = this.#lines[at] as string;
      lines.push(line);
      characters += line.length;
    }
    if (lines.length === 0 && this.#failure) throw this.#failure;
    return lines;
  }
}

/** A sandbox's watchers, and the count of its plain watches, for the two share one limit. */
export class Watchers {
  readonly #open = new Map<string, Watcher>();
  #plain = 0;

  /** Runs until the caller leaves or the folder goes. */
  async watch(spec: { path: string; recursive: boolean }, as: Actor, call: Call): Promise<void> {
    this.#requireRoom();
    this.#plain++;
    const tell = (lines: string[]): Promise<void> => call.send(Channel.data, toBytes(lines.join("") || "\n"));
    if (await watchFolder(spec, as, call, tell).finally(() => this.#plain--)) throw errno("ENOENT");
  }

  async add(spec: WatcherSpec, as: Actor): Promise<void> {
    const { watcherId } = spec;
    if (!this.#open.has(watcherId)) {
      this.#requireRoom();
      const watcher = new Watcher(spec, as);
      this.#open.set(watcherId, watcher);
      watcher.onClose(() => this.#open.delete(watcherId));
    }
    await this.find(watcherId).ready;
  }

  find(watcherId: string): Watcher {
    const watcher = this.#open.get(watcherId);
    if (watcher) return watcher;
    const why = "it was removed or left unread, or the sandbox has been stopped";
    throw new SandplaneError("not_found", `watcher with id ${watcherId} not found: ${why}`, { field: "watcherId" });
  }

  #requireRoom(): void {
    if (this.#plain + this.#open.size >= LIMITS.watches)
      throw new SandplaneError("rate_limited", `a sandbox serves at most ${LIMITS.watches} watches`);
  }
}
