import { closeSync, constants } from "node:fs";
import { sleep } from "../../../protocol/async.ts";
import type { Call } from "../../../protocol/call.ts";
import { SandplaneError } from "../../../protocol/errors.ts";
import type { FileEntry, FileEvent } from "../../../protocol/files.ts";
import { absolute, childPath } from "../../../protocol/paths.ts";
import { RESOLVE, realPathOf } from "../../linux/open.ts";
import type { ByteString } from "../archive/tar/entry.ts";
import type { Actor } from "./actor.ts";
import { failedWith, missedChanges, PASSED_OVER } from "./errors.ts";
import { statFile } from "./info.ts";
import { IN, Inotify, type Notice } from "./inotify.ts";
import { closing, findFolder, fullPath, isTemporary } from "./paths.ts";
import { publicationKey, publicationLists } from "./published.ts";
import { Recent } from "./recent.ts";
import { inSlices, type Steps } from "./steps.ts";
import { asText, listMore, reopen, status, unless } from "./system.ts";

/** Each takes kernel memory, from an allowance that the host's other programs share. */
const WATCHED_FOLDERS = 50_000;
/** Past this many characters, a new folder's contents are told as an overflow. */
const HELD_CHARACTERS = 2 ** 20;
/** Lets the kernel merge a burst of writes into one notice. */
const PAUSE_MS = 5;

export interface WatchSpec {
  path: string;
  recursive: boolean;
  /** Tells a `FileEvent` in place of a `FileChange`. */
  exact?: boolean;
  details?: boolean | undefined;
}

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
  readonly published = new Recent<true>();
  readonly #inotify: Inotify;
  readonly #path: string;
  readonly #spec: WatchSpec;
  readonly #folders = new Map<number, Folder>();
  #top: Folder | undefined;
  #lines: string[] = [];
  #characters = 0;
  #replacing = -1;

  constructor(inotify: Inotify, spec: WatchSpec) {
    this.#inotify = inotify;
    this.#path = absolute(spec.path);
    this.#spec = spec;
  }

  get gone(): boolean {
    return this.#top === undefined;
  }

  *start(): Steps {
    const realPath = closing(findFolder(fullPath(this.#path)), realPathOf);
    this.#top = yield* this.#add(realPath, this.#path, false);
  }

  *take(notices: Notice[]): Steps<string[]> {
    for (const notice of notices) yield* this.#apply(notice);
    if (this.#characters > HELD_CHARACTERS) this.#lines.push(this.#overflow());
    this.#characters = 0;
    return this.#lines.splice(0);
  }

  /** An exact watch has no way to tell of this but to fail. */
  #overflow(): string {
    if (this.#spec.exact) throw missedChanges();
    return lineOf({ type: "overflow", path: this.#path });
  }

  #tell(type: FileEvent["type"], path: string): void {
    const isThere = type !== "removed" && type !== "renamed";
    const name = path === this.#path ? "." : path.slice(childPath(this.#path, "").length);
    const entry = this.#spec.details && isThere ? entryAt(path) : undefined;
    this.#hold(lineOf(this.#spec.exact ? { type, name, entry } : { type, path }));
  }

  #hold(line: string): void {
    if (line === this.#lines.at(-1)) return;
    this.#characters += line.length;
    if (this.#characters <= HELD_CHARACTERS) this.#lines.push(line);
  }

  /** `replaces` says that it came by way of a temporary name. */
  #tellArrival(folder: Folder, name: ByteString, replaces: boolean): void {
    const path = childPath(folder.path, asText(name));
    const written = this.#spec.exact ? this.published.delete(publicationKey(folder.realPath, name)) : replaces;
    if (!(written && replaces)) this.#tell("created", path);
    if (written) this.#tell("modified", path);
  }

  *#apply({ watch, mask, cookie, name }: Notice): Steps {
    const folder = this.#folders.get(watch);
    if (mask & IN.overflow && this.#top) {
      const before = this.#top;
      yield* this.start();
      this.#forget(before);
      this.#hold(this.#overflow());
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
    if (mask & IN.attributes && this.#spec.exact) return this.#tell("attributes", path);
    if (mask & (IN.modify | IN.attributes)) return this.#tell("modified", path);
    const old = folder.children.get(name);
    if (old) this.#forget(old);
    folder.children.delete(name);
    if (mask & IN.movedFrom && this.#spec.exact) return this.#tell("renamed", path);
    if (mask & (IN.delete | IN.movedFrom)) return this.#tell("removed", path);
    this.#tellArrival(folder, name, cookie === this.#replacing && !(mask & IN.isFolder));
    if (mask & IN.isFolder && this.#spec.recursive) yield* this.#addChild(folder, name, true);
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
      for (let listed = this.#spec.recursive && listMore(fd); listed; listed = listMore(fd)) {
        for (const { name, isFile } of listed.filter((each) => !isTemporary(each.name))) {
          if (isNew) this.#tellArrival(folder, name, false);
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

const lineOf = (event: object): string => `${JSON.stringify(event)}\n`;

function entryAt(path: string): FileEntry | undefined {
  try {
    return statFile(path, true);
  } catch {
    return undefined;
  }
}

/** Gives `tell` no lines once it is watching, and then a line for each event. True if it ended because the folder went. */
export async function watchFolder(
  spec: WatchSpec,
  as: Actor,
  ending: Pick<Call, "closed" | "onClose">,
  tell: (lines: string[]) => unknown,
): Promise<boolean> {
  const inotify = new Inotify();
  const watch = new Watch(inotify, spec);
  ending.onClose(() => inotify.stop());
  if (spec.exact) publicationLists.add(watch.published);
  try {
    await inSlices(watch.start(), undefined, false, as);
    await tell([]);
    while (!ending.closed && !watch.gone) {
      const lines = await inSlices(watch.take(await inotify.next()), undefined, false, as);
      if (lines.length > 0) await tell(lines);
      await sleep(PAUSE_MS);
    }
    return watch.gone;
  } finally {
    publicationLists.delete(watch.published);
    await inotify.close();
  }
}
