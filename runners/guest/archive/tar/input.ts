/** A step that yields, with nothing, whenever it has run out of input. */
export type Reading<T> = Generator<undefined, T>;

/** The bytes that have arrived and are not parsed yet. */
export class Input {
  #bytes: Buffer = Buffer.alloc(0);
  #at = 0;
  /** How many bytes have been taken in all. */
  position = 0;

  /** Only once the last bytes are used up. */
  give(bytes: Uint8Array): void {
    this.#bytes = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
    this.#at = 0;
  }

  /** At least one byte. */
  *some(most: number): Reading<Buffer> {
    while (this.#at === this.#bytes.length) yield;
    return this.#take(Math.min(most, this.#bytes.length - this.#at));
  }

  *exactly(count: number): Reading<Buffer> {
    if (count <= this.#bytes.length - this.#at) return this.#take(count);
    const whole = Buffer.allocUnsafe(count);
    for (let have = 0; have < count; ) have += (yield* this.some(count - have)).copy(whole, have);
    return whole;
  }

  #take(count: number): Buffer {
    this.#at += count;
    this.position += count;
    return this.#bytes.subarray(this.#at - count, this.#at);
  }
}
