// Puts one entry in its folder. What was there under its name is replaced whole or not at all.
import { constants, ftruncateSync } from "node:fs";
import { libc } from "../../linux/libc.ts";
import { closing, temporaryName } from "../files/paths.ts";
import { makeFifo, open, remove, rename, setMode, setTime, setXattrs, unless, writeAll } from "../files/system.ts";
import type { ByteString, Entry } from "./tar/entry.ts";
import type { Piece } from "./tar/reader.ts";

const { O_RDONLY, O_WRONLY, O_CREAT, O_EXCL, O_NONBLOCK } = constants;
/** The bits that the guest's umask lets a new file have. */
const UNMASKED = 0o755;

export function setAttributes(fd: number, { mode, mtime }: Pick<Entry, "mode" | "mtime">): void {
  setMode(fd, mode);
  setTime(fd, mtime);
}

/** For what has no contents. `make` must fail if the name is taken. */
export function place(folder: number, name: ByteString, make: (name: ByteString) => void): void {
  const made = unless("EEXIST", () => {
    make(name);
    return true;
  });
  if (made) return;
  const temporary = temporaryName();
  try {
    make(temporary);
    rename({ folder, name: temporary }, { folder, name }, true);
  } finally {
    // Also after a success: a rename between two links to one file leaves both.
    remove(folder, temporary);
  }
}

export function placeFifo(folder: number, name: ByteString, entry: Entry): void {
  place(folder, name, (as) => {
    makeFifo(folder, as);
    closing(open(folder, as, O_RDONLY | O_NONBLOCK), (fd) => setAttributes(fd, entry));
  });
}

/** A file that is being written. Its folder must stay open until it is closed. */
export class NewFile {
  readonly fd: number;
  readonly #folder: number;
  readonly #name: ByteString;
  readonly #hasMode: boolean;
  /** Its name until it is whole. */
  #unfinished: ByteString | undefined;

  constructor(folder: number, name: ByteString, { entry, last }: Piece) {
    this.#folder = folder;
    this.#name = name;
    // Setting an xattr needs the right to write.
    this.#hasMode = (entry.mode & ~UNMASKED) === 0 && entry.xattrs.length === 0;
    const create = (as: ByteString): number => {
      const fd = open(folder, as, O_WRONLY | O_CREAT | O_EXCL, this.#hasMode ? entry.mode : 0o600);
      this.#unfinished = as;
      return fd;
    };
    // A new file whose bytes are all here is finished in this same step, so it needs no other name first.
    this.fd = (last ? unless("EEXIST", () => create(name)) : undefined) ?? create(temporaryName());
  }

  write({ entry, bytes, offset, last }: Piece): void {
    writeAll(this.fd, bytes, offset);
    if (!last) return;
    if (entry.extents) ftruncateSync(this.fd, entry.size);
    setXattrs(this.fd, entry.xattrs);
    if (!this.#hasMode) setMode(this.fd, entry.mode);
    setTime(this.fd, entry.mtime);
    const [folder, name] = [this.#folder, this.#name];
    if (this.#unfinished !== name) rename({ folder, name: this.#unfinished as ByteString }, { folder, name }, true);
    this.#unfinished = undefined;
  }

  /** Removes it unless it is whole. */
  close(): void {
    libc.close(this.fd);
    if (this.#unfinished !== undefined) remove(this.#folder, this.#unfinished);
  }
}
