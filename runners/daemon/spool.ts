import { closeSync, constants, fstatSync, openSync, readSync, rmSync, writeSync } from "node:fs";
import { LIMITS } from "../../protocol/limits.ts";

const HEADER_BYTES = 8;

export interface SpoolSizes {
  /** The start of a stream is kept apart, for results. */
  head: number;
  /** The rest goes round a ring. */
  ring: number;
}

/**
 * One output stream on disk, addressed by offset. The file holds the stream's length, the head and the ring. It is
 * read and written synchronously: that is page cache work, and it rules out a read of bytes being overwritten.
 */
export class Spool {
  readonly #path: string;
  readonly #sizes: SpoolSizes;
  #writer: number | undefined;
  #length = 0;
  #intact = true;

  constructor(path: string, sizes: SpoolSizes = { head: LIMITS.resultEdgeBytes, ring: LIMITS.spoolBytes }) {
    this.#path = path;
    this.#sizes = sizes;
  }

  /** Picks up an existing file. An ended exec knows its length, and then a missing or short file means lost output. */
  load(knownLength?: number): this {
    if (knownLength === 0) return this;
    const header = Buffer.alloc(HEADER_BYTES);
    let size = 0;
    try {
      this.#withFile((fd) => {
        readSync(fd, header, 0, HEADER_BYTES, 0);
        size = Math.max(0, fstatSync(fd).size - HEADER_BYTES);
      });
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "ENOENT") throw error;
    }
    this.#length = knownLength ?? header.readDoubleBE();
    this.#intact = size >= this.diskBytes;
    return this;
  }

  get length(): number {
    return this.#length;
  }

  get diskBytes(): number {
    return Math.min(this.#length, this.#sizes.head + this.#sizes.ring);
  }

  /** From here to the end there is no gap. */
  get firstOffset(): number {
    if (!this.#intact) return this.#length;
    return this.#length > this.diskBytes ? this.#length - this.#sizes.ring : 0;
  }

  append(bytes: Uint8Array): void {
    this.#writer ??= openSync(this.#path, constants.O_RDWR | constants.O_CREAT, 0o600);
    const fd = this.#writer;
    this.#across(this.#length, bytes.length, (at, count, position) => writeSync(fd, bytes, at, count, position));
    const header = Buffer.allocUnsafe(HEADER_BYTES);
    header.writeDoubleBE(this.#length + bytes.length);
    writeSync(fd, header, 0, HEADER_BYTES, 0);
    this.#length += bytes.length;
  }

  read(offset: number, most: number): Uint8Array {
    const bytes = Buffer.allocUnsafe(Math.max(0, Math.min(most, this.#length - offset)));
    if (bytes.length === 0) return bytes;
    this.#withFile((fd) =>
      this.#across(offset, bytes.length, (at, count, from) => readSync(fd, bytes, at, count, from)),
    );
    return bytes;
  }

  /** What a result shows. The two parts meet unless the stream is too long. */
  edges(): { head: Uint8Array; tail: Uint8Array } {
    const edge = this.#intact ? this.#sizes.head : 0;
    return { head: this.read(0, edge), tail: this.read(Math.max(edge, this.#length - edge), edge) };
  }

  close(): void {
    if (this.#writer !== undefined) closeSync(this.#writer);
    this.#writer = undefined;
  }

  remove(): void {
    rmSync(this.#path, { force: true });
    this.#intact = false;
  }

  #withFile(use: (fd: number) => void): void {
    const fd = this.#writer ?? openSync(this.#path, "r");
    try {
      use(fd);
    } finally {
      if (fd !== this.#writer) closeSync(fd);
    }
  }

  /** Covers a range of the stream with runs that are contiguous in the file. */
  #across(offset: number, length: number, move: (at: number, count: number, position: number) => number): void {
    const { head, ring } = this.#sizes;
    for (let at = 0; at < length; ) {
      const position = offset + at < head ? offset + at : head + ((offset + at - head) % ring);
      const moved = move(at, Math.min(length - at, head + ring - position), HEADER_BYTES + position);
      if (moved === 0) throw new Error("a spool file is shorter than its stream");
      at += moved;
    }
  }
}
