import { closeSync, constants } from "node:fs";
import type { FileChange } from "../../../protocol/api/files.ts";
import { sleep } from "../../../protocol/async.ts";
import { toBytes } from "../../../protocol/bytes.ts";
import { type Call, Channel } from "../../../protocol/call.ts";
import { SandplaneError } from "../../../protocol/errors.ts";
import { absolute, childPath } from "../../../protocol/paths.ts";
import { RESOLVE, realPathOf } from "../../linux/open.ts";
import type { ByteString } from "../archive/tar/entry.ts";
import { errno, failedWith } from "./errors.ts";
import { IN, Inotify, type Notice } from "./inotify.ts";
import { closing, findFolder, fullPath, isTemporary } from "./paths.ts";
import { inSlices, type Steps } from "./steps.ts";
import { asText, listMore, reopen, status, unless } from "./system.ts";

/** Each takes kernel memory, from an allowance that the host's other programs share. */
const WATCHED_FOLDERS = 50_000;
/** Past this many characters, a new folder's contents are told as an overflow. */
const HELD_CHARACTERS = 2 ** 20;
/** Lets the kernel merge a burst of writes into one notice. */
const PAUSE_MS = 5;
/** Why a folder inside the watched one may be passed over: it is gone, was replaced, or is closed to the user. */
const PASSED_OVER = ["ENOENT", "ENOTDIR", "ELOOP", "EACCES", "ENAMETOOLONG", "IN_PROC"];

interface Folder {
  watch: number;
  /** With no symlink in it. A folder that was held open would never be reported as removed. */
  realPath: ByteString;
  path: string;
  children: Map<ByteString, Folder>;
}

/** The kernel tells of a new mode on a file without a name as if it were called `#INODE`. */
function isNameless({ realPath }: Folder, name: ByteString): boolean {
  if (!/^#\d+$/.test(name)) return false;
  try {
    return closing(findFolder(realPath), (fd) => !status(fd, name));
  } catch {
    return true;
  }
}

/** Turns the kernel's notices about one folder, or one tree, into changes. */
class Watch {
  readonly #inotify: Inotify;
  readonly #path: string;
  readonly #recursive: boolean;
  readonly #folders = new Map<number, Folder>();
  #top: Folder | undefined;
  #lines: string[] = [];
  #characters = 0;
  #replacing = -1;

  constructor(inotify: Inotify, path: string, recursive: boolean) {
    this.#inotify = inotify;
    this.#path = absolute(path);
    this.#recursive = recursive;
  }

  get gone(): boolean {
    return this.#top === undefined;
  }

  *start(): Steps {
    const realPath = closing(findFolder(fullPath(this.#path)), realPathOf);
    this.#top = yield* this.#add(realPath, this.#path, false);
  }

  *take(notices: Notice[]): Steps<Uint8Array> {
    for (const notice of notices) yield* this.#apply(notice);
    if (this.#characters > HELD_CHARACTERS) this.#lines.push(lineOf({ type: "overflow", path: this.#path }));
    this.#characters = 0;
    return toBytes(this.#lines.splice(0).join(""));
  }

  #tell(type: FileChange["type"], path: string): void {
    const line = lineOf({ type, path });
    if (line === this.#lines.at(-1)) return;
    this.#characters += line.length;
    if (this.#characters <= HELD_CHARACTERS) this.#lines.push(line);
  }

  *#apply({ watch, mask, cookie, name }: Notice): Steps {
    const folder = this.#folders.get(watch);
    if (mask & IN.overflow && this.#top) {
      const before = this.#top;
      yield* this.start();
      this.#forget(before);
      this.#tell("overflow", this.#path);
    } else if (folder && !name) {
      if (folder !== this.#top || !(mask & (IN.deleteSelf | IN.moveSelf | IN.ignored))) return;
      this.#tell("removed", this.#path);
      this.#top = undefined;
    } else if (folder && isTemporary(name)) {
      // A write replaces a file by way of such a name, which a move between mounts uses too.
      if (mask & IN.movedFrom) this.#replacing = cookie;
    } else if (folder) {
      yield* this.#applyIn(folder, { watch, mask, cookie, name });
    }
  }

  *#applyIn(folder: Folder, { mask, cookie, name }: Notice): Steps {
    const path = childPath(folder.path, asText(name));
    if (mask & IN.attributes && isNameless(folder, name)) return;
    if (mask & (IN.modify | IN.attributes)) return this.#tell("modified", path);
    const old = folder.children.get(name);
    if (old) this.#forget(old);
    folder.children.delete(name);
    if (mask & (IN.delete | IN.movedFrom)) return this.#tell("removed", path);
    this.#tell(cookie === this.#replacing && !(mask & IN.isFolder) ? "modified" : "created", path);
    if (mask & IN.isFolder && this.#recursive) yield* this.#addChild(folder, name, true);
  }

  /** A new folder may have been filled before its watch began, so what is in it is told too. */
  *#add(realPath: ByteString, path: string, isNew: boolean): Steps<Folder> {
    const found = findFolder(realPath, { resolve: RESOLVE.noSymlinks });
    const fd = closing(found, () => reopen(found, constants.O_RDONLY));
    const names: ByteString[] = [];
    let folder: Folder;
    try {
      const watch = this.#folders.size <= WATCHED_FOLDERS ? unless("ENOSPC", () => this.#inotify.add(fd)) : undefined;
      if (watch === undefined) throw new SandplaneError("too_large", `${this.#path}: has too many folders to watch`);
      folder = { watch, realPath, path, children: new Map() };
      this.#folders.set(watch, folder);
      for (let listed = this.#recursive && listMore(fd); listed; listed = listMore(fd)) {
        for (const { name, isFile } of listed.filter((each) => !isTemporary(each.name))) {
          if (isNew) this.#tell("created", childPath(path, asText(name)));
          if (!isFile) names.push(name);
        }
        yield;
      }
    } finally {
      closeSync(fd);
    }
    for (const name of names) yield* this.#addChild(folder, name, isNew);
    return folder;
  }

  *#addChild(parent: Folder, name: ByteString, isNew: boolean): Steps {
    try {
      const child = yield* this.#add(childPath(parent.realPath, name), childPath(parent.path, asText(name)), isNew);
      parent.children.set(name, child);
    } catch (error) {
      if (!failedWith(error, ...PASSED_OVER)) throw error;
    }
    yield;
  }

  /** A folder that has been found again since, perhaps in another place, stays watched. */
  #forget(folder: Folder): void {
    for (const child of folder.children.values()) this.#forget(child);
    if (this.#folders.get(folder.watch) !== folder) return;
    this.#inotify.remove(folder.watch);
    this.#folders.delete(folder.watch);
  }
}

const lineOf = (change: FileChange): string => `${JSON.stringify(change)}\n`;

/** Runs until the caller leaves or the folder goes. */
export async function watchFolder(path: string, recursive: boolean, call: Call): Promise<void> {
  const inotify = new Inotify();
  call.onClose(() => inotify.stop());
  try {
    const watch = new Watch(inotify, path, recursive);
    await inSlices(watch.start());
    await call.send(Channel.data, toBytes("\n"));
    while (!call.closed) {
      await call.send(Channel.data, await inSlices(watch.take(await inotify.next())));
      if (watch.gone) throw errno("ENOENT");
      await sleep(PAUSE_MS);
    }
  } finally {
    await inotify.close();
  }
}
