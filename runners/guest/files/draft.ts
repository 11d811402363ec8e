import { closeSync, constants } from "node:fs";
import { type FileWrite, METADATA_XATTRS } from "../../../protocol/files.ts";
import { O_PATH, openPath } from "../../linux/open.ts";
import type { GuestContext } from "../context.ts";
import { claimDisk } from "../disk.ts";
import type { Actor } from "./actor.ts";
import { errno, failedWith } from "./errors.ts";
import { append, release, sync } from "./off-thread.ts";
import { ensureFolder, findFolder, fullPath, requireOnDisk, split, temporaryName } from "./paths.ts";
import { notePublished } from "./published.ts";
import {
  linkFile,
  open,
  type Place,
  readLink,
  remove,
  rename,
  reopen,
  requireWritable,
  setMode,
  setXattrs,
  status,
  unless,
} from "./system.ts";

const { S_IFMT, S_IFREG, S_IFDIR, S_IFLNK, O_WRONLY, O_RDONLY, O_CREAT, O_EXCL, O_DIRECTORY } = constants;
const O_TMPFILE = 0x400000 | O_DIRECTORY;
const MOST_SYMLINKS = 40;
const NEW_FILE_MODE = 0o644;
/** Pages that are not on disk yet count toward the guest's memory. At most twice this many bytes are such. */
export const DIRTY_BYTES = 8 * 2 ** 20;

const modeOf = ({ folder, name }: Place): number | undefined => unless("ENOENT", () => status(folder, name).mode);

/** Where a write to the path lands, past any symlinks, as with a shell's `>`. */
function findTarget(path: string, keepsMode: boolean): Place {
  let next = fullPath(path);
  let place: Place | undefined;
  try {
    for (let links = 0; links <= MOST_SYMLINKS; links++) {
      if (next.endsWith("/")) throw errno("EISDIR");
      const [parent, name] = split(next);
      const from = place?.folder;
      place = { folder: from === undefined ? ensureFolder(parent) : findFolder(parent, { at: from }), name };
      if (from !== undefined) closeSync(from);
      const mode = modeOf(place);
      const type = (mode ?? S_IFREG) & S_IFMT;
      if (type === S_IFLNK) {
        next = readLink(place.folder, name);
        continue;
      }
      if (type !== S_IFREG) throw errno(type === S_IFDIR ? "EISDIR" : "ENXIO");
      if (mode !== undefined && keepsMode) requireWritable(place);
      requireOnDisk(place.folder);
      return place;
    }
    throw errno("ELOOP");
  } catch (error) {
    if (place) closeSync(place.folder);
    throw error;
  }
}

/** A file's next contents. They have no name until they are whole and on disk, so a failure leaves nothing behind. */
export class Draft {
  readonly #context: GuestContext;
  readonly #as: Actor;
  readonly #target: Place;
  readonly #fd: number;
  #named: Place | undefined;
  #size = 0;
  #dirty = 0;
  #syncing: Promise<void> | undefined;

  private constructor(context: GuestContext, target: Place, as: Actor) {
    this.#context = context;
    this.#as = as;
    this.#target = target;
    const { folder } = target;
    try {
      const nameless = unless("ENOTSUP", () =>
        openPath(".", O_TMPFILE | O_WRONLY, "open", { at: folder, mode: 0o600 }),
      );
      // NFS has no files without a name, nor has overlayfs before Linux 6.10.
      this.#fd = nameless ?? open(folder, this.#takeName().name, O_CREAT | O_EXCL | O_WRONLY, 0o600);
    } catch (error) {
      closeSync(folder);
      throw error;
    }
  }

  /** A file that is read-only is only replaced by a write that gives a mode, which is as good as a `chmod`. */
  static begin(context: GuestContext, { path, mode }: FileWrite, as: Actor): Promise<Draft> {
    return context.freezer.whenThawed(() => as(() => new Draft(context, findTarget(path, mode === undefined), as)));
  }

  get size(): number {
    return this.#size;
  }

  setMetadata(metadata: NonNullable<FileWrite["metadata"]>): void {
    try {
      this.#as(() =>
        setXattrs(
          this.#fd,
          metadata.map(([key, value]) => [METADATA_XATTRS + key, value]),
        ),
      );
    } catch (error) {
      throw failedWith(error, "ENOTSUP") ? errno("NO_XATTRS") : error;
    }
  }

  async append(bytes: Uint8Array): Promise<void> {
    this.#size += bytes.length;
    await claimDisk(bytes.length);
    await append(this.#fd, bytes);
    this.#dirty += bytes.length;
    if (this.#dirty < DIRTY_BYTES) return;
    await this.#syncing;
    this.#dirty = 0;
    this.#syncing = sync(this.#fd);
    // The next append or the commit learns of a failure.
    this.#syncing.catch(() => {});
  }

  /** `wanted` is asked at the last moment, since a freeze may have outlasted the caller. */
  async commit(mode: number | undefined, wanted: () => boolean): Promise<void> {
    this.#as(() => {
      const old = modeOf(this.#target) ?? 0;
      setMode(this.#fd, mode ?? ((old & S_IFMT) === S_IFREG ? old & 0o7777 : NEW_FILE_MODE));
    });
    await this.#syncing;
    await sync(this.#fd);
    const held: number[] = [];
    try {
      // The user may be allowed to write to a folder and not to read it.
      const folder = this.#as(() => reopen(this.#target.folder, O_RDONLY), true);
      held.push(folder);
      await this.#context.freezer.whenThawed(() => {
        if (!wanted()) throw errno("CALLER_LEFT");
        this.#as(() => this.#publish(held));
        notePublished(this.#target);
      });
      await sync(folder);
    } finally {
      await Promise.all(held.map(release));
    }
  }

  /** Ends every draft, whether it was committed or not. */
  async close(): Promise<void> {
    await this.#syncing?.catch(() => {});
    const { folder } = this.#target;
    try {
      if (this.#named) remove(folder, this.#named.name);
    } finally {
      closeSync(folder);
      await release(this.#fd);
    }
  }

  #takeName(): Place {
    this.#named = { folder: this.#target.folder, name: temporaryName() };
    return this.#named;
  }

  #publish(held: number[]): void {
    const target = this.#target;
    if (!this.#named) {
      if (unless("EEXIST", () => linkFile(this.#fd, target))) return;
      linkFile(this.#fd, this.#takeName());
    }
    // While the old file is held, the rename does not have to free its blocks on this thread.
    unless("ENOENT", () => held.push(open(target.folder, target.name, O_PATH)));
    rename(this.#named as Place, target, true);
    this.#named = undefined;
  }
}
