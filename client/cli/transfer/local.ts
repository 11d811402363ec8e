import { closeSync, fstatSync, lstatSync, openSync, readdirSync, readlinkSync, readSync, type Stats } from "node:fs";
import { join } from "node:path";
import { type Entry, newDigest, PERMISSIONS, type Version, versionOf, warnLeftOut } from "./entries.ts";

/** Begins the name of the folder in which a download waits until it is whole. */
export const STAGING_PREFIX = ".sandplane-download-";

const READ_BYTES = 1024 * 1024;
/** Pipes and the files of /proc have no size. */
const UNSIZED_READ_BYTES = 64 * 1024;

/** Synchronous, because for small files the thread pool costs several times what the reads do. */
export function* chunksOfFile(path: string): Generator<Uint8Array> {
  const fd = openSync(path, "r");
  try {
    const size = Math.min(READ_BYTES, fstatSync(fd).size || UNSIZED_READ_BYTES);
    for (;;) {
      const buffer = Buffer.allocUnsafe(size);
      const length = readSync(fd, buffer);
      if (length === 0) return;
      yield buffer.subarray(0, length);
    }
  } finally {
    closeSync(fd);
  }
}

/** What is at a path, without following a symlink there. */
export function look(path: string): Stats | undefined {
  return lstatSync(path, { throwIfNoEntry: false });
}

function typeOf(stats: Stats): Version["type"] {
  if (stats.isFile()) return "file";
  if (stats.isDirectory()) return "directory";
  return stats.isSymbolicLink() ? "symlink" : "other";
}

export function localVersion(path: string): Version | undefined {
  const stats = look(path);
  if (!stats) return undefined;
  if (!stats.isFile()) return versionOf(typeOf(stats), stats.mode, stats.isSymbolicLink() ? readlinkSync(path) : "");
  const digest = newDigest();
  for (const chunk of chunksOfFile(path)) digest.update(chunk);
  return versionOf("file", stats.mode, digest.digest("hex"));
}

export function entryOf(source: string, path: string, stats: Stats): Entry | undefined {
  const type = typeOf(stats);
  if (type === "other") return void warnLeftOut(source);
  return {
    path,
    type,
    mode: stats.mode & PERMISSIONS,
    modifiedAt: stats.mtime,
    size: type === "file" ? stats.size : 0,
    target: type === "symlink" ? readlinkSync(source) : undefined,
    read: () => chunksOfFile(source),
  };
}

/** All that a folder holds, each folder before its contents. Symlinks are not followed. */
export function* walk(folder: string, prefix = ""): Generator<Entry> {
  for (const name of readdirSync(folder)) {
    if (name.startsWith(STAGING_PREFIX)) continue;
    const source = join(folder, name);
    const stats = look(source);
    if (!stats && name.includes("\ufffd")) throw new Error(`cannot copy ${source}: its name is not UTF-8`);
    const entry = stats && entryOf(source, prefix + name, stats);
    if (entry) yield entry;
    if (entry?.type === "directory") yield* walk(source, `${entry.path}/`);
  }
}

export function totalSize(entries: Entry[]): number {
  return entries.reduce((sum, { size }) => sum + size, 0);
}
