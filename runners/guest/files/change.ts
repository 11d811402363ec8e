import { closeSync, constants, readlinkSync } from "node:fs";
import { absolute, childPath } from "../../../protocol/paths.ts";
import { O_PATH, openPath, RESOLVE } from "../../linux/open.ts";
import { Changes } from "../archive/changes.ts";
import type { Freezer } from "../freezer.ts";
import type { Actor } from "./actor.ts";
import { errno, failedWith, fileError } from "./errors.ts";
import { closing, ensureFolder, findFolder, fullPath, placeOf, requireOnDisk, temporaryName } from "./paths.ts";
import { inSlices, type Steps } from "./steps.ts";
import { type Place, pathOf, rename, reopen, requireWritable, status, unless, unlink } from "./system.ts";
import { copyTree, removeTree } from "./tree.ts";

const { S_IFMT, S_IFDIR, S_IFSOCK, O_NOFOLLOW, O_RDONLY } = constants;

/** What is to be taken away. All that would stop that is found now, before any of its contents is touched. */
function findSource(path: string): Place & { type: number } {
  const full = fullPath(path);
  const place = placeOf(full);
  const { folder, name } = place;
  try {
    const type = status(folder, name).mode & S_IFMT;
    if (full.endsWith("/") && type !== S_IFDIR) throw errno("ENOTDIR");
    const within = { at: folder, resolve: RESOLVE.noMountCrossing };
    closeSync(openPath(Buffer.from(name, "latin1"), O_PATH | O_NOFOLLOW, "open", within));
    requireWritable({ folder, name: "." });
    return { ...place, type };
  } catch (error) {
    closeSync(folder);
    throw fileError(failedWith(error, "EXDEV") ? errno("EBUSY") : error, path);
  }
}

export function* removeFile(path: string, recursive: boolean): Steps {
  const source = findSource(path);
  try {
    if (recursive) yield* removeTree(source, absolute(path));
    else unlink(source, source.type === S_IFDIR);
  } finally {
    closeSync(source.folder);
  }
}

/** False if it was there already. */
export function makeFolders(path: string): boolean {
  const full = fullPath(path);
  const found = unless("ENOENT", () => findFolder(full));
  closeSync(found ?? ensureFolder(full));
  return found === undefined;
}

/** As with a rename, the modes inside the tree do not matter. The source goes only once the copy is on disk. */
function* moveByCopy(source: Place, path: string, target: Place, overwrite: boolean): Steps {
  const copy = { folder: target.folder, name: temporaryName() };
  const changes = new Changes();
  try {
    closing(reopen(target.folder, O_RDONLY), (folder) => changes.folder(folder));
    yield* copyTree(source, copy, changes);
    yield changes.sync();
    rename(copy, target, overwrite);
    yield changes.sync();
  } catch (error) {
    yield* removeTree(copy, path);
    throw error;
  } finally {
    changes.close();
  }
  yield* removeTree(source, path);
}

function isBeneath(inner: number, { folder, name }: Place): boolean {
  const realPath = (fd: number): string => readlinkSync(pathOf(fd), "latin1");
  return `${realPath(inner)}/`.startsWith(`${childPath(realPath(folder), name)}/`);
}

/** False if the two are on different mounts, and the user may make the move by copying. */
function tryRename(source: Place & { type: number }, target: Place, overwrite: boolean): boolean {
  try {
    rename(source, target, overwrite);
    return true;
  } catch (error) {
    // Some filesystems say the same of a rename that must not replace, which they cannot do.
    if (failedWith(error, "EINVAL") && isBeneath(target.folder, source)) throw errno("INTO_ITSELF");
    if (!failedWith(error, "EXDEV")) throw error;
  }
  if (source.type === S_IFSOCK) throw errno("ENXIO");
  if (!overwrite && unless("ENOENT", () => status(target.folder, target.name))) throw errno("EEXIST");
  requireWritable({ folder: target.folder, name: "." });
  requireOnDisk(target.folder);
  return false;
}

export async function moveFile(
  from: string,
  to: string,
  overwrite: boolean,
  freezer: Freezer,
  as: Actor,
): Promise<void> {
  const opened: Place[] = [];
  const begin = (): Steps | undefined => {
    const source = findSource(from);
    opened.push(source);
    if (fullPath(to).endsWith("/") && source.type !== S_IFDIR) throw errno("EISDIR");
    const target = placeOf(fullPath(to), ensureFolder);
    opened.push(target);
    return tryRename(source, target, overwrite) ? undefined : moveByCopy(source, absolute(from), target, overwrite);
  };
  try {
    const copying = await freezer.whenThawed(() => as(begin));
    if (copying) await inSlices(copying, freezer, true, as);
  } finally {
    for (const { folder } of opened) closeSync(folder);
  }
}
