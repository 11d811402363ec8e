// A kernel's stdout and stderr are plain output, with records among it. A record is JSON in pieces, each written at
// once so that nothing can land inside it: the kernel's mark, `+` or for the last piece `.`, the bytes, and a newline.
import { LIMITS } from "../../../protocol/limits.ts";

/** A pipe takes this much in one write (PIPE_BUF). */
const PIECE_BYTES = 4096;

/** Whatever a kernel says may be the doing of the code in it. */
export type KernelRecord = Record<string, unknown>;

export class RecordReader {
  readonly #mark: Buffer;
  readonly #decoder = new TextDecoder("utf-8", { ignoreBOM: true });
  #held: Buffer = Buffer.alloc(0);
  #pieces: Buffer[] = [];
  #recordBytes = 0;

  constructor(mark: string) {
    this.#mark = Buffer.from(mark);
  }

  *read(bytes: Uint8Array): Generator<string | KernelRecord> {
    let rest = Buffer.concat([this.#held, bytes]);
    for (;;) {
      const at = this.#markIn(rest);
      const text = this.#decoder.decode(rest.subarray(0, at), { stream: true });
      if (text) yield text;
      rest = rest.subarray(at);
      const newline = rest.subarray(0, PIECE_BYTES).indexOf("\n");
      if (newline < 0 && rest.length < PIECE_BYTES) break;
      if (newline >= 0) yield* this.#take(rest.subarray(this.#mark.length, newline));
      rest = rest.subarray(newline < 0 ? this.#mark.length : newline + 1);
    }
    this.#held = Buffer.from(rest);
  }

  /** Where the mark is, or may be about to be, or else the end. */
  #markIn(bytes: Buffer): number {
    const at = bytes.indexOf(this.#mark);
    if (at >= 0) return at;
    const last = bytes.lastIndexOf(this.#mark.subarray(0, 1));
    return last >= 0 && this.#mark.subarray(0, bytes.length - last).equals(bytes.subarray(last)) ? last : bytes.length;
  }

  *#take(piece: Buffer): Generator<KernelRecord> {
    this.#recordBytes += piece.length;
    if (this.#recordBytes <= LIMITS.runResultBytes) this.#pieces.push(Buffer.from(piece.subarray(1)));
    else this.#pieces = [];
    if (piece.toString("latin1", 0, 1) === "+") return;
    const json = Buffer.concat(this.#pieces.splice(0)).toString();
    this.#recordBytes = 0;
    yield parsed(json) ?? { type: "dropped" };
  }
}

export function parsed(json: string): KernelRecord | undefined {
  try {
    const value = JSON.parse(json);
    return isObject(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}
