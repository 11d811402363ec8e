import { createReadStream } from "node:fs";
import { posix } from "node:path";
import { entries } from "tar";
import { messageOf } from "../../../protocol/errors.ts";
import type { Files } from "../../sdk/index.ts";
import { ENTRY_TYPES, type Entry, inspect, linksToLeftOut, PERMISSIONS, safePath } from "./entries.ts";
import { withProgress } from "./progress.ts";
import { send } from "./send.ts";

export interface LocalTarball {
  file: string;
  stripComponents: number | undefined;
  /** The folder to fill. */
  path: string | undefined;
}

async function* entriesOf({ file, stripComponents }: LocalTarball): AsyncGenerator<Entry> {
  const symlinks = new Set<string>();
  const leftOut = new Set<string>();
  function inside(name: string): string {
    const path = safePath(name, stripComponents);
    for (let above = posix.dirname(path); above !== "."; above = posix.dirname(above)) {
      if (symlinks.has(above)) throw new Error(`refused an archive with the entry ${name}, which is beneath a symlink`);
    }
    return path;
  }

  // The sandbox's disk limit bounds what it expands to.
  const options = { strict: true, filter: inspect, maxDecompressionRatio: Infinity };
  for await (const entry of entries(createReadStream(file, { highWaterMark: 1024 * 1024 }), options)) {
    const type = ENTRY_TYPES[entry.type];
    const path = inside(entry.path);
    if (type === undefined) leftOut.add(path);
    if (type === undefined || path === "." || linksToLeftOut(entry, leftOut, inside)) continue;
    if (type === "symlink") symlinks.add(path);
    const { size, mtime: modifiedAt, mode = 0o644, linkpath = "" } = entry;
    const target = type === "link" ? inside(linkpath) : linkpath;
    yield { path, type, mode: mode & PERMISSIONS, modifiedAt, size, target, read: () => entry.body };
  }
}

/** For a tarball that is too large for a seed's one request. */
export async function sendTarball(files: Files, tarball: LocalTarball, signal?: AbortSignal): Promise<void> {
  try {
    await withProgress({ label: tarball.file, signal }, (transfer) =>
      send(files, tarball.path ?? ".", entriesOf(tarball), transfer, { keepCompanions: false }),
    );
  } catch (error) {
    throw new Error(`could not unpack ${tarball.file}: ${messageOf(error)}`);
  }
}
