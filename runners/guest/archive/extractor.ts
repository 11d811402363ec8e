import { closeSync, constants } from "node:fs";
import { failedWith } from "../files/errors.ts";
import { requireOnDisk } from "../files/paths.ts";
import type { Steps } from "../files/steps.ts";
import { makeFolder, makeLink, makeSymlink, setXattrs, status, unless } from "../files/system.ts";
import type { Changes } from "./changes.ts";
import { errorAt } from "./errors.ts";
import { Cursor, makeTop, openChild, Remembered } from "./folders.ts";
import { NewFile, place, placeFifo, setAttributes } from "./placing.ts";
import type { Rules } from "./rules.ts";
import { type ByteString, type Entry, refusal, shown } from "./tar/entry.ts";
import type { Piece } from "./tar/reader.ts";

/** Writes an archive's entries beneath one folder, and nowhere else. */
export class Extractor {
  readonly #path: string;
  readonly #rules: Rules;
  readonly #changes: Changes;
  readonly #top: number;
  readonly #cursor: Cursor;
  readonly #linkCursor: Cursor;
  readonly #folders = new Map<ByteString, Pick<Entry, "mode" | "mtime">>();
  readonly #remembered = new Remembered();
  #lastParent: ByteString | undefined;
  #file: NewFile | undefined;

  constructor(path: string, rules: Rules, changes: Changes) {
    this.#path = path;
    this.#rules = rules;
    this.#changes = changes;
    try {
      this.#top = makeTop(path, (fd) => this.#changing(fd));
    } catch (error) {
      throw errorAt(error, path);
    }
    this.#cursor = new Cursor(this.#top);
    this.#linkCursor = new Cursor(this.#top);
  }

  *write(pieces: Iterable<Piece>): Steps {
    for (const piece of pieces) {
      try {
        if (piece.first) this.#begin(piece);
        this.#file?.write(piece);
        if (piece.last) this.#closeFile();
      } catch (error) {
        this.#closeFile();
        throw errorAt(error, this.#path, piece.entry.path);
      }
      yield;
    }
  }

  /** Folders get their modes and times last, inner ones first: a mode may lock one, and each entry changes its time. */
  *finish(): Steps {
    for (const path of [...this.#folders.keys()].sort().reverse()) {
      try {
        const fd = this.#cursor.moveTo(path.split("/"));
        setAttributes(fd, this.#folders.get(path) as Entry);
        this.#changes.folder(fd);
      } catch (error) {
        throw errorAt(error, this.#path, path);
      }
      yield;
    }
  }

  close(): void {
    try {
      this.#closeFile();
    } finally {
      this.#cursor.close();
      this.#linkCursor.close();
      closeSync(this.#top);
    }
  }

  #begin(piece: Piece): void {
    const { entry } = piece;
    const names = this.#rules.admit(piece);
    if (names.length === 0) return;
    if (entry.type === "folder") {
      this.#folder(entry, names);
      return;
    }
    const name = names.pop() as ByteString;
    const folder = this.#enter(entry, names);
    const parent = names.join("/");
    if (parent !== this.#lastParent) this.#changing(folder);
    this.#lastParent = parent;

    if (entry.type === "file") {
      this.#file = new NewFile(folder, name, piece);
      this.#changes.file(this.#file.fd);
    } else if (entry.type === "symlink") {
      if (!entry.target) throw refusal(entry.path, "is a symlink to nothing");
      place(folder, name, (as) => makeSymlink(folder, as, entry.target, entry.mtime));
    } else if (entry.type === "fifo") {
      placeFifo(folder, name, entry);
    } else {
      this.#hardLink(entry, folder, name);
    }
  }

  #folder(entry: Entry, names: ByteString[]): void {
    setXattrs(this.#enter(entry, names, 1), entry.xattrs);
    const path = names.join("/");
    this.#remembered.add(path);
    this.#folders.set(path, { mode: entry.mode, mtime: entry.mtime });
  }

  #hardLink(entry: Entry, folder: number, name: ByteString): void {
    const names = this.#rules.targetOf(entry);
    const from = names.pop() as ByteString;
    try {
      const fromFolder = this.#linkCursor.moveTo(names);
      place(folder, name, (as) => makeLink(folder, as, fromFolder, from));
    } catch (error) {
      if (!failedWith(error, "ENOENT", "ENOTDIR", "EPERM")) throw error;
      throw refusal(entry.path, `is a hard link to ${shown(entry.target)}, which is not a file in the folder`);
    }
  }

  /** Opens a folder, and makes what is missing of its path. `counted` of those are entries in their own right. */
  #enter(entry: Entry, names: ByteString[], counted = 0): number {
    let made = 0;
    return this.#cursor.moveTo(names, (parent, name) => {
      try {
        return openChild(parent, name);
      } catch (error) {
        if (failedWith(error, "ENOTDIR") && (status(parent, name).mode & constants.S_IFMT) === constants.S_IFLNK) {
          throw refusal(entry.path, `would be written through the symlink ${shown(name)}`);
        }
        if (!failedWith(error, "ENOENT")) throw error;
      }
      if (++made > counted) this.#rules.countEntry(entry);
      this.#changing(parent);
      unless("EEXIST", () => makeFolder(parent, name));
      return openChild(parent, name);
    });
  }

  /** Before a folder gains a name. */
  #changing(folder: number): void {
    requireOnDisk(folder);
    this.#changes.folder(folder);
  }

  #closeFile(): void {
    const file = this.#file;
    this.#file = undefined;
    file?.close();
  }
}
