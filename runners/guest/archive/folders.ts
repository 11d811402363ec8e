import { closeSync, constants } from "node:fs";
import { SandplaneError } from "../../../protocol/errors.ts";
import { openPath } from "../../linux/open.ts";
import { isProc, makeFolder, open, unless } from "./system.ts";
import { ARCHIVE_LIMITS, type ByteString, refusal } from "./tar/entry.ts";

const FOLDER = constants.O_RDONLY | constants.O_DIRECTORY;

/** The guest may open its own files in `/proc`, whichever user it acts as. */
function outsideProc(fd: number): number {
  if (!isProc(fd)) return fd;
  closeSync(fd);
  throw new SandplaneError("forbidden", "an archive cannot reach into /proc");
}

/** The folder that the caller named, which symlinks may lead to. */
export function openTop(path: string): number {
  return outsideProc(openPath(path, FOLDER, "open"));
}

export function openChild(parent: number, name: ByteString): number {
  return outsideProc(open(parent, name, FOLDER));
}

/** Opens the folder, after making what is missing of it. `changed` hears of each folder that gains one. */
export function makeTop(path: string, changed: (fd: number) => void): number {
  const names = path.split("/").filter(Boolean);
  const upTo = (count: number): string => `/${names.slice(0, count).join("/")}`;
  let count = names.length;
  let fd = unless("ENOENT", () => openTop(upTo(count)));
  while (fd === undefined) fd = unless("ENOENT", () => openTop(upTo(--count)));
  for (const name of names.slice(count)) {
    const parent = fd;
    try {
      unless("EEXIST", () => makeFolder(parent, Buffer.from(name).toString("latin1")));
      changed(parent);
    } finally {
      closeSync(parent);
    }
    fd = openTop(upTo(++count));
  }
  return fd;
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
