import { sleep } from "../../protocol/async.ts";
import { libc } from "../linux/libc.ts";
import { unreadBytes } from "../linux/pipe.ts";
import type { Backlog } from "./backlog.ts";

/** How long output may trail the exit, as it does through `tee` in a process substitution. */
export const LINGER_MS = 50;
/** More than the runtime reads ahead of its consumer. */
const READ_AHEAD_BYTES = 1024 * 1024;

/** Copies one of an exec's pipes into its backlog. */
export class OutputPipe {
  readonly #fd: number;
  readonly #finished = Promise.withResolvers<void>();
  #open = true;
  #copied = 0;
  #stopAt = Number.POSITIVE_INFINITY;

  constructor(fd: number, channel: number, backlog: Backlog) {
    this.#fd = fd;
    void this.#copy(channel, backlog);
  }

  /** Call after the exit. Resolves once all that was written before it is copied, even if a child holds the pipe. */
  async drain(): Promise<void> {
    if (!this.#open) return;
    this.#stopAt = this.#copied + unreadBytes(this.#fd) + READ_AHEAD_BYTES;
    const timer = setTimeout(() => void this.#finishWhenEmpty(), LINGER_MS);
    await this.#finished.promise;
    clearTimeout(timer);
  }

  async #finishWhenEmpty(): Promise<void> {
    for (let tries = 0; this.#open && tries < 1000 && unreadBytes(this.#fd) > 0; tries++) await sleep(1);
    await sleep(1);
    this.#finished.resolve();
  }

  /** Reads on after the exec's end and throws that away, or a background process would die of SIGPIPE. */
  async #copy(channel: number, backlog: Backlog): Promise<void> {
    const reader = Bun.file(this.#fd).stream().getReader();
    for (let next = await reader.read(); !next.done; next = await reader.read()) {
      if (this.#copied < this.#stopAt) backlog.push(channel, next.value);
      else this.#finished.resolve();
      this.#copied += next.value.length;
      if (backlog.full) await backlog.room();
    }
    this.#open = false;
    libc.close(this.#fd);
    this.#finished.resolve();
  }
}
