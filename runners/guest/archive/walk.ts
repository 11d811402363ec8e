import { constants } from "node:fs";
import { libc } from "../../linux/libc.ts";
import { type Listed, listMore, open, readLink, type Status, status, unless, userXattrs } from "../files/system.ts";
import { checkPath, openChild, Remembered } from "./folders.ts";
import type { ByteString, Entry } from "./tar/entry.ts";

export interface Found {
  entry: Entry;
  /** A file's or a folder's. It is open until the walk goes on. */
  fd: number | undefined;
  /** Whether it takes less room than its length. */
  hasHoles: boolean;
}

const { S_IFMT, S_IFREG, S_IFDIR, S_IFLNK, S_IFIFO, O_RDONLY, O_NONBLOCK, O_NOCTTY } = constants;
/** Sockets and devices are left out. */
const TYPES: Record<number, Entry["type"]> = {
  [S_IFREG]: "file",
  [S_IFDIR]: "folder",
  [S_IFLNK]: "symlink",
  [S_IFIFO]: "fifo",
};

/** Finds all that is in a folder, depth first, with each folder before its contents. */
export class Walk {
  /** The path of what was last looked at, which an error is about. */
  path: ByteString = "";
  readonly #levels: Array<{ fd: number; prefix: ByteString; listed: Listed[] }> = [];
  readonly #firstLinks = new Map<string, ByteString>();
  readonly #remembered = new Remembered();
  readonly #leftOut: Set<ByteString>;
  #file: number | undefined;

  constructor(leftOut: ByteString[] = []) {
    this.#leftOut = new Set(leftOut);
  }

  /** It takes over the descriptor. With a `name`, the folder is an entry too, and all paths start with that. */
  *from(top: number, name?: ByteString): Generator<Found | undefined, void> {
    try {
      this.#levels.push({ fd: top, prefix: name ? `${name}/` : "", listed: [] });
      if (name) yield this.#describe(name, status(top), top);
      for (let level = this.#levels.at(-1); level; level = this.#levels.at(-1)) {
        const { fd, prefix } = level;
        const next = level.listed.pop();
        this.path = prefix + (next?.name ?? "");
        if (next) {
          if (this.#leftOut.has(this.path)) continue;
          checkPath(this.path, this.#levels.length);
          // What was removed since it was listed is simply not there.
          yield unless("ENOENT", () => this.#visit(fd, next));
          this.#closeFile();
          continue;
        }
        const more = unless("ENOENT", () => listMore(fd));
        if (more) level.listed = more;
        else libc.close(this.#levels.pop()?.fd as number);
      }
    } finally {
      this.#closeFile();
      for (const { fd } of this.#levels.splice(0)) libc.close(fd);
    }
  }

  #visit(folder: number, { name, isFile }: Listed): Found | undefined {
    const { path } = this;
    const seen = isFile ? undefined : status(folder, name);
    const type = seen ? TYPES[seen.mode & S_IFMT] : "file";
    if (type === "folder") {
      const fd = openChild(folder, name);
      this.#levels.push({ fd, prefix: `${path}/`, listed: [] });
      return this.#describe(path, status(fd), fd);
    }
    if (seen && type !== "file") {
      return this.#describe(path, seen, undefined, type === "symlink" ? readLink(folder, name) : "");
    }
    // It may have become a FIFO since, and opening that must not wait.
    this.#file = open(folder, name, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    return this.#describe(path, status(this.#file), this.#file);
  }

  #describe(path: ByteString, seen: Status, fd: number | undefined, target = ""): Found | undefined {
    const type = TYPES[seen.mode & S_IFMT];
    if (!type) return undefined;
    const entry: Entry = { type, path, mode: seen.mode & 0o7777, mtime: seen.mtime, size: 0, target, xattrs: [] };
    const first = type !== "folder" && seen.links > 1 ? this.#firstLink(path, seen) : undefined;
    if (first) return { entry: { ...entry, type: "hardLink", target: first }, fd: undefined, hasHoles: false };
    if (type === "file") entry.size = seen.size;
    if (fd !== undefined) entry.xattrs = userXattrs(fd);
    return { entry, fd, hasHoles: seen.allocated < entry.size };
  }

  /** Where the same file was found before, if it was. */
  #firstLink(path: ByteString, { device, inode }: Status): ByteString | undefined {
    const key = `${device}:${inode}`;
    const first = this.#firstLinks.get(key);
    if (first) return first;
    this.#remembered.add(path);
    this.#firstLinks.set(key, path);
    return undefined;
  }

  #closeFile(): void {
    if (this.#file !== undefined) libc.close(this.#file);
    this.#file = undefined;
  }
}
