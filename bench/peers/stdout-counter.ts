const HEADER_BYTES = 8;
const LENGTH_OFFSET = 4;
const STDOUT = 1;

/** Counts the stdout in an engine's multiplexed stream, without copying it. */
export class StdoutCounter {
  bytes = 0;
  readonly #header = Buffer.alloc(HEADER_BYTES);
  #headerFilled = 0;
  #payloadLeft = 0;

  add(chunk: Buffer): void {
    for (let offset = 0; offset < chunk.length; ) {
      offset += this.#payloadLeft > 0 ? this.#skipPayload(chunk.length - offset) : this.#readHeader(chunk, offset);
    }
  }

  #skipPayload(available: number): number {
    const taken = Math.min(available, this.#payloadLeft);
    this.#payloadLeft -= taken;
    if (this.#header[0] === STDOUT) this.bytes += taken;
    return taken;
  }

  #readHeader(chunk: Buffer, offset: number): number {
    const taken = chunk.copy(this.#header, this.#headerFilled, offset);
    this.#headerFilled = (this.#headerFilled + taken) % HEADER_BYTES;
    if (this.#headerFilled === 0) this.#payloadLeft = this.#header.readUInt32BE(LENGTH_OFFSET);
    return taken;
  }
}
