import { SandplaneError } from "../../../protocol/errors.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import { checkPath } from "./folders.ts";
import { type ByteString, type Entry, refusal, shown } from "./tar/entry.ts";
import type { Piece } from "./tar/reader.ts";

export interface UnpackOptions {
  diskMb: number;
  stripComponents: number;
  keepCompanions: boolean;
  /** A capture comes back exactly as it was: its setuid bits, and however many entries it had. */
  exact: boolean;
}

const APPLE_DOUBLE = Buffer.from([0, 5, 0x16, 7]);
const SET_ID = 0o6000;
const DISK_BLOCK = 4096;
/** For the padding that a large blocking factor adds, and for long headers. */
const SLACK_BYTES = 16 * 2 ** 20;

/** Which entries of an archive are taken, under what names, and how many. */
export class Rules {
  readonly #options: UnpackOptions;
  readonly #diskBytes: number;
  #entries = 0;
  #dataBytes = 0;
  #streamBytes = 0;

  constructor(options: UnpackOptions) {
    this.#options = options;
    this.#diskBytes = options.diskMb * 2 ** 20;
  }

  /** The names on the entry's path, or none if it is left out. */
  admit({ entry, bytes }: Piece): ByteString[] {
    const names = this.#namesOf(entry.path, (why) => refusal(entry.path, why));
    // However short an extent is, it takes a block.
    this.#dataBytes += entry.extents?.reduce((sum, [, length]) => sum + Math.max(length, DISK_BLOCK), 0) ?? entry.size;
    if (this.#dataBytes > this.#diskBytes) throw refusal(entry.path, `takes it past ${this.#disk()}`, "too_large");
    if (this.#options.exact) return names;
    if (entry.type !== "folder" && /^[./]*$/.test(entry.path) && names.length === 0) {
      throw refusal(entry.path, "names no file");
    }
    this.countEntry(entry);
    entry.mode &= ~SET_ID;
    if (this.#options.keepCompanions) return names;
    // macOS puts each file's own metadata in such a companion.
    return names.at(-1)?.startsWith("._") && APPLE_DOUBLE.equals(bytes.subarray(0, 4)) ? [] : names;
  }

  /** The names on the path of the file that a hard link shares. */
  targetOf({ path, target }: Entry): ByteString[] {
    const refuse = (why: string): Error => refusal(path, `is a hard link to ${shown(target)}, which ${why}`);
    const names = this.#namesOf(target, refuse);
    if (names.length === 0) throw refuse("is outside the folder");
    return names;
  }

  /** Also for each folder that an entry only implies. */
  countEntry({ path }: Entry): void {
    if (++this.#entries > LIMITS.archiveEntries && !this.#options.exact) {
      throw refusal(path, `takes it past ${LIMITS.archiveEntries} entries`, "too_large");
    }
  }

  /** Headers and padding reach no disk, but must not inflate without end either. */
  countStream(bytes: number): void {
    this.#streamBytes += bytes;
    if (this.#streamBytes > this.#diskBytes + this.#entries * DISK_BLOCK + SLACK_BYTES && !this.#options.exact) {
      throw new SandplaneError("too_large", `the archive expands past ${this.#disk()}`);
    }
  }

  #disk(): string {
    return `the sandbox's disk limit of ${this.#options.diskMb} MiB`;
  }

  #namesOf(path: ByteString, refuse: (why: string) => Error): ByteString[] {
    const names = path.split("/").filter(Boolean);
    if (path.startsWith("/")) throw refuse("has an absolute path");
    if (names.includes("..")) throw refuse('has ".." in its path');
    // A leading "." counts as a component, as it does for GNU tar.
    const kept = names.filter((name, index) => index >= this.#options.stripComponents && name !== ".");
    // A capture's paths start with the folders that it walked from.
    if (!this.#options.exact) checkPath(path, kept.length);
    return kept;
  }
}
