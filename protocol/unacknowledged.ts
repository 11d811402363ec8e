const SMALLEST_BUFFER = 4096;

/**
 * The part of a byte stream that may have to be sent again. It is held in one buffer, so that a million keystrokes cost
 * no more than their bytes. Bytes are never overwritten, so a view stays good.
 */
export class Unacknowledged {
  #buffer = new Uint8Array(0);
  /** The offset in the stream of the buffer's first byte. */
  #base: number;
  #start: number;
  #end: number;

  constructor(offset = 0) {
    this.#base = offset;
    this.#start = offset;
    this.#end = offset;
  }

  get start(): number {
    return this.#start;
  }

  get end(): number {
    return this.#end;
  }

  get length(): number {
    return this.#end - this.#start;
  }

  append(bytes: Uint8Array): void {
    if (this.#end - this.#base + bytes.length > this.#buffer.length) {
      const kept = this.from(this.#start);
      this.#buffer = new Uint8Array(Math.max(SMALLEST_BUFFER, 2 * (kept.length + bytes.length)));
      this.#buffer.set(kept);
      this.#base = this.#start;
    }
    this.#buffer.set(bytes, this.#end - this.#base);
    this.#end += bytes.length;
  }

  /** `offset` lies between `start` and `end`. */
  from(offset: number): Uint8Array<ArrayBuffer> {
    return this.#buffer.subarray(offset - this.#base, this.#end - this.#base);
  }

  acknowledge(offset: number): void {
    if (offset > this.#start) this.#start = Math.min(offset, this.#end);
  }
}
