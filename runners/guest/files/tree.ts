// Removing and copying a whole tree. No step follows a symlink.
import { closeSync, constants, ftruncateSync, readSync, writeSync } from "node:fs";
import { LIMITS } from "../../../protocol/limits.ts";
import { childPath } from "../../../protocol/paths.ts";
import type { Changes } from "../archive/changes.ts";
import { DIRTY_BYTES } from "./draft.ts";
import { errno, failedWith, fileError } from "./errors.ts";
import { sync } from "./off-thread.ts";
import type { Steps } from "./steps.ts";
import {
  asText,
  listMore,
  makeFifo,
  makeFolder,
  makeSymlink,
  open,
  type Place,
  readLink,
  SEEK,
  seek,
  setMode,
  setTime,
  setXattrs,
  status,
  unless,
  unlink,
  userXattrs,
} from "./system.ts";

const { S_IFMT, S_IFREG, S_IFDIR, S_IFLNK, S_IFIFO } = constants;
const { O_RDONLY, O_WRONLY, O_CREAT, O_EXCL, O_DIRECTORY, O_NONBLOCK } = constants;
/** Each level holds descriptors, which the guest's execs need too. */
const MOST_LEVELS = 1000;

function* namesIn(folder: number, depth: number): Generator<string> {
  if (depth > MOST_LEVELS) throw errno("TOO_DEEP");
  for (let listed = listMore(folder); listed; listed = listMore(folder)) for (const { name } of listed) yield name;
}

/** `path` is for errors, which name the entry that could not be removed. */
export function* removeTree(place: Place, path: string, depth = 0): Steps {
  try {
    if (unless("EISDIR", () => unlink(place, false))) return yield;
    const folder = open(place.folder, place.name, O_RDONLY | O_DIRECTORY);
    try {
      for (const name of namesIn(folder, depth)) {
        yield* removeTree({ folder, name }, childPath(path, asText(name)), depth + 1);
      }
    } finally {
      closeSync(folder);
    }
    unlink(place, true);
    yield;
  } catch (error) {
    if (!failedWith(error, "ENOENT")) throw fileError(error, path);
  }
}

/** Holes stay holes. */
function* copyData(source: number, copy: number, size: number): Steps {
  const bytes = Buffer.allocUnsafe(Math.min(size, LIMITS.dataFrameBytes));
  let dirty = 0;
  for (let at = 0; at < size; yield) {
    at = unless("ENXIO", () => seek(source, at, SEEK.data)) ?? size;
    const count = readSync(source, bytes, 0, bytes.length, at);
    if (count === 0) break;
    const written = writeSync(copy, bytes, 0, count, at);
    at += written;
    dirty += written;
    if (dirty < DIRTY_BYTES) continue;
    dirty = 0;
    yield sync(copy);
  }
  ftruncateSync(copy, size);
}

function create({ folder, name }: Place, type: number): number {
  if (type === S_IFREG) return open(folder, name, O_WRONLY | O_CREAT | O_EXCL, 0o600);
  if (type === S_IFDIR) makeFolder(folder, name);
  else makeFifo(folder, name);
  return open(folder, name, O_RDONLY | O_NONBLOCK);
}

/** Keeps modes, times and xattrs. Sockets are left out, since a copy of one would lead nowhere. */
export function* copyTree(from: Place, to: Place, changes: Changes, depth = 0): Steps {
  const { mode, mtime, size } = status(from.folder, from.name);
  const type = mode & S_IFMT;
  if (type === S_IFLNK) return makeSymlink(to.folder, to.name, readLink(from.folder, from.name), mtime);
  if (type !== S_IFREG && type !== S_IFDIR && type !== S_IFIFO) return;
  const source = type === S_IFIFO ? undefined : open(from.folder, from.name, O_RDONLY | O_NONBLOCK);
  let copy: number | undefined;
  try {
    copy = create(to, type);
    if (source !== undefined) {
      if (type === S_IFREG) yield* copyData(source, copy, size);
      for (const name of type === S_IFDIR ? namesIn(source, depth) : []) {
        yield* copyTree({ folder: source, name }, { folder: copy, name }, changes, depth + 1);
        yield;
      }
      setXattrs(copy, userXattrs(source));
      changes.file(copy);
    }
    setMode(copy, mode & 0o7777);
    setTime(copy, mtime);
  } finally {
    for (const fd of [source, copy]) if (fd !== undefined) closeSync(fd);
  }
}
