import { NO_BYTES } from "../../../../protocol/bytes.ts";
import { SandplaneError } from "../../../../protocol/errors.ts";
import { decodeEntry, hasMagic, isHeader, nameOf, notTar, numberAt, textAt } from "./decode.ts";
import { ARCHIVE_LIMITS, BLOCK, type Entry, FIELD, paddingOf, refusal, storedBytes } from "./entry.ts";
import { Input, type Reading } from "./input.ts";
import { decodeRecords, type PaxRecord } from "./pax.ts";
import { isSparse, readSparse } from "./sparse.ts";

/** Every entry comes as one piece or more. A small one is never split. */
export interface Piece {
  entry: Entry;
  /** Where in the file the bytes belong. */
  offset: number;
  bytes: Uint8Array;
  first: boolean;
  last: boolean;
}

const FIRST_PIECE_BYTES = 64 * 1024;
/** GNU's long names and long links mean the same as these pax records. */
const LONG_KEYS: Record<string, string> = { L: "path", K: "linkpath" };
const EXTENSION_FLAGS = new Set(["x", "g", "L", "K"]);

const isZero = (bytes: Buffer): boolean => bytes.every((byte) => byte === 0);

/** Parses a tar as its bytes arrive: ustar, pax and GNU's formats. It does not judge names. */
export class TarReader {
  readonly #input = new Input();
  readonly #steps = this.#archive();
  /** The first bytes, which tell what a short input was instead. */
  #start: Buffer = Buffer.alloc(0);
  #latest: Entry | undefined;
  #ended = false;

  *read(bytes: Uint8Array): Generator<Piece> {
    if (this.#input.position < BLOCK) this.#start = Buffer.concat([this.#start, bytes.subarray(0, BLOCK)]);
    this.#input.give(bytes);
    for (let piece = this.#steps.next().value; piece; piece = this.#steps.next().value) yield piece;
  }

  /** Throws unless the archive was whole. */
  end(): void {
    if (this.#ended) return;
    if (this.#input.position < BLOCK && !hasMagic(this.#start)) throw notTar(this.#start);
    if (!this.#latest) throw new SandplaneError("invalid", "the archive is truncated before its first entry");
    throw refusal(this.#latest.path, "is the last one: the archive is truncated");
  }

  *#archive(): Generator<Piece | undefined, never> {
    for (let entry = yield* this.#entry(); entry; entry = yield* this.#entry()) yield* this.#pieces(entry);
    this.#ended = true;
    while (isZero(yield* this.#input.some(Number.POSITIVE_INFINITY)));
    throw this.#latest ? new SandplaneError("invalid", "the archive has data after its end") : notTar(this.#start);
  }

  /** Nothing at the block of zeros that ends an archive. */
  *#entry(): Reading<Entry | undefined> {
    let records: PaxRecord[] = [];
    for (let room: number = ARCHIVE_LIMITS.headerBytes; ; ) {
      const block = yield* this.#input.exactly(BLOCK);
      if (!isHeader(block)) {
        if (!isZero(block)) {
          const foreign = this.#input.position === BLOCK && !hasMagic(block);
          throw foreign ? notTar(block) : refusal(nameOf(block), "has a bad checksum");
        }
        if (records.length === 0) return undefined;
        throw new SandplaneError("invalid", "the archive is truncated: it ends in the middle of a header");
      }
      const flag = textAt(block, FIELD.type);
      if (!EXTENSION_FLAGS.has(flag)) {
        const entry = decodeEntry(block, records);
        this.#latest = entry;
        if (entry.type === "file" && isSparse(block, records)) yield* readSparse(entry, block, records, this.#input);
        return entry;
      }

      const size = numberAt(block, FIELD.size);
      if (!(size >= 0)) throw refusal(nameOf(block), "has a malformed number");
      room -= BLOCK + size;
      if (room < 0)
        throw refusal(nameOf(block), `has over ${ARCHIVE_LIMITS.headerBytes} bytes of headers`, "too_large");
      const body = (yield* this.#input.exactly(size + paddingOf(size))).subarray(0, size);
      const key = LONG_KEYS[flag];
      const more: PaxRecord[] | undefined = key ? [[key, textAt(body, [0, size])]] : decodeRecords(body);
      if (!more) throw refusal(nameOf(block), "has a malformed pax header");
      // A global header holds only a comment in practice, such as git's commit id.
      if (flag !== "g") records = records.concat(more);
    }
  }

  *#pieces(entry: Entry): Generator<Piece | undefined, void> {
    const stored = storedBytes(entry);
    let left = stored;
    if (stored === 0) yield { entry, offset: 0, bytes: NO_BYTES, first: true, last: true };
    for (const [start, length] of entry.extents ?? [[0, stored]]) {
      for (let done = 0; done < length; ) {
        const first = left === stored;
        const bytes = yield* first
          ? this.#input.exactly(Math.min(length, FIRST_PIECE_BYTES))
          : this.#input.some(length - done);
        left -= bytes.length;
        yield { entry, offset: start + done, bytes, first, last: left === 0 };
        done += bytes.length;
      }
    }
    yield* this.#input.exactly(paddingOf(stored));
  }
}
