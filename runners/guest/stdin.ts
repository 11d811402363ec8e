import { Turns } from "../../protocol/async.ts";
import type { Call } from "../../protocol/call.ts";
import { SandplaneError } from "../../protocol/errors.ts";
import type { StdinWrite } from "../../protocol/link.ts";
import { libc } from "../linux/libc.ts";

const REMEMBERED_WRITES = 256;

/** An exec's stdin. Writes take turns, and bytes that it already has are skipped, so any write can be repeated. */
export class Stdin {
  readonly #fd: number;
  readonly #sink: Bun.FileSink;
  readonly #abandoned = Promise.withResolvers<false>();
  readonly #takenFrom = new Map<string, number>();
  readonly #turns = new Turns();
  #offset = 0;
  #closed = false;

  constructor(fd: number) {
    this.#fd = fd;
    this.#sink = Bun.file(fd).writer();
  }

  /** The input that came with the exec. A process is free not to read it. */
  begin(bytes: Uint8Array, close: boolean): Promise<void> {
    return this.#turns.take(async () => {
      if (bytes.length > 0) await this.#put(bytes).catch(() => {});
      if (close) this.close();
    });
  }

  write(call: Call, { writeId, offset, close }: StdinWrite): Promise<void> {
    return this.#turns.take(async () => {
      if (offset !== undefined && offset > this.#offset) {
        throw new SandplaneError("conflict", `stdin has ${this.#offset} bytes, so offset ${offset} leaves a gap`, {
          offset: this.#offset,
        });
      }
      const had = offset === undefined ? (this.#takenFrom.get(writeId) ?? 0) : this.#offset - offset;
      let seen = 0;
      for await (const { bytes } of call) {
        const fresh = bytes.subarray(Math.max(0, had - seen));
        seen += bytes.length;
        if (fresh.length === 0) continue;
        if (!this.#closed) this.#remember(writeId, seen);
        await this.#put(fresh);
      }
      if (close) this.close();
    });
  }

  close(): void {
    if (this.#closed) return;
    this.#closed = true;
    this.#abandoned.resolve(false);
    // The sink has a copy of the descriptor, which it closes once the pipe has taken all or has no reader.
    Promise.try(() => this.#sink.end()).catch(() => {});
    libc.close(this.#fd);
  }

  #remember(writeId: string, taken: number): void {
    this.#takenFrom.set(writeId, taken);
    const [oldest] = this.#takenFrom.keys();
    if (oldest && this.#takenFrom.size > REMEMBERED_WRITES) this.#takenFrom.delete(oldest);
  }

  async #put(bytes: Uint8Array): Promise<void> {
    if (this.#closed) throw new SandplaneError("conflict", "stdin is closed", { offset: this.#offset });
    this.#offset += bytes.length;
    const flushed = Promise.try(() => Promise.all([this.#sink.write(bytes), this.#sink.flush()])).catch(() => false);
    if (await Promise.race([flushed, this.#abandoned.promise])) return;
    this.close();
    throw new SandplaneError("conflict", "the process has ended or closed its stdin", { offset: this.#offset });
  }
}
