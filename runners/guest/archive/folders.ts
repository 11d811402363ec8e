import { closeSync, constants } from "node:fs";
import { basename, dirname } from "node:path";
import { errno } from "../files/errors.ts";
import { closing, findFolder } from "../files/paths.ts";
import { asBytes, isProc, makeFolder, open, unless } from "../files/system.ts";
import { ARCHIVE_LIMITS, type ByteString, refusal } from "./tar/entry.ts";

const FOLDER = constants.O_RDONLY | constants.O_DIRECTORY;

/** The folder that the caller named, which symlinks may lead to. */
export function openTop(path: string): number {
  return closing(findFolder(asBytes(path)), (found) => open(found, ".", FOLDER));
}

export function openChild(parent: number, name: ByteString): number {
  const fd = open(parent, name, FOLDER);
  if (!isProc(fd)) return fd;
  closeSync(fd);
  throw errno("IN_PROC");
}

/** Opens the folder, after making what is missing of it. `changing` hears of each folder that gains one. */
export function makeTop(path: string, changing: (fd: number) => void): number {
  const found = unless("ENOENT", () => openTop(path));
  if (found !== undefined) return found;
  closing(makeTop(dirname(path), changing), (parent) => {
    changing(parent);
    unless("EEXIST", () => makeFolder(parent, asBytes(basename(path))));
  });
  return openTop(path);
}

export function checkPath(path: ByteString, depth: number): void {
  const { pathBytes, depth: most } = ARCHIVE_LIMITS;
  if (path.length > pathBytes) throw refusal(path, `has a path of more than ${pathBytes} bytes`, "too_large");
  if (depth > most) throw refusal(path, `is more than ${most} folders deep`, "too_large");
}

/** Counts the paths that have to be kept in memory. */
export class Remembered {
  static readonly #OVERHEAD = 128;
  #bytes = 0;

  add(path: ByteString): void {
    this.#bytes += path.length + Remembered.#OVERHEAD;
    if (this.#bytes > ARCHIVE_LIMITS.rememberedBytes) {
      throw refusal(path, "is one more folder or hard link than an archive can hold", "too_large");
    }
  }
}

/** Keeps the folders on one path open, because an archive's next entry is nearly always close to its last. */
export class Cursor {
  readonly #top: number;
  readonly #open: Array<{ name: ByteString; fd: number }> = [];

  constructor(top: number) {
    this.#top = top;
  }

  /** The result is open until the next move. */
  moveTo(names: ByteString[], enter: typeof openChild = openChild): number {
    let shared = 0;
    while (shared < names.length && this.#open[shared]?.name === names[shared]) shared++;
    while (this.#open.length > shared) closeSync(this.#open.pop()?.fd as number);
    let fd = this.#open.at(-1)?.fd ?? this.#top;
    for (const name of names.slice(shared)) {
      fd = enter(fd, name);
      this.#open.push({ name, fd });
    }
    return fd;
  }

  close(): void {
    this.moveTo([]);
  }
}
