import { closeSync, constants } from "node:fs";
import type { Page } from "../../../protocol/api/common.ts";
import type { FileInfo } from "../../../protocol/api/files.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import { absolute, childPath } from "../../../protocol/paths.ts";
import type { ByteString } from "../archive/tar/entry.ts";
import { closing, findFolder, fullPath, split } from "./paths.ts";
import type { Steps } from "./steps.ts";
import { asText, listMore, type Place, readLink, reopen, status, unless } from "./system.ts";

const TYPES: Record<number, FileInfo["type"]> = {
  [constants.S_IFREG]: "file",
  [constants.S_IFDIR]: "directory",
  [constants.S_IFLNK]: "symlink",
};
/** The last moment that ISO 8601 can write with four digits. A program can set a later time. */
const LATEST_MS = 253_402_300_799_999;
/** A character takes up to three bytes, and a page must fit in a frame. */
const PAGE_CHARACTERS = LIMITS.jsonFrameBytes / 4;

function describe({ folder, name }: Place, path: string): FileInfo {
  const { mode, size, mtime } = status(folder, name);
  const type = TYPES[mode & constants.S_IFMT] ?? "other";
  const ms = Math.min(LATEST_MS, mtime.seconds * 1000 + Math.floor(mtime.nanos / 1e6));
  return {
    name: path.slice(path.lastIndexOf("/") + 1),
    path,
    type,
    size: Math.min(size, Number.MAX_SAFE_INTEGER),
    mode: mode & 0o7777,
    modifiedAt: new Date(Math.max(ms, Date.parse("0000-01-01T00:00:00Z"))).toISOString(),
    ...(type === "symlink" && { target: asText(readLink(folder, name)) }),
  };
}

export function statFile(path: string): FileInfo {
  const full = fullPath(path);
  const [parent, name] = full.endsWith("/") ? [full, "."] : split(full);
  return closing(findFolder(parent), (folder) => describe({ folder, name }, absolute(path)));
}

/** The first names after `after`, in the order of their bytes. Memory does not grow with the folder. */
function* firstNames(folder: number, after: ByteString, count: number): Steps<ByteString[]> {
  let names: ByteString[] = [];
  let beyond: ByteString | undefined;
  for (let listed = listMore(folder); listed; listed = listMore(folder)) {
    for (const { name } of listed) if (name > after && (beyond === undefined || name < beyond)) names.push(name);
    if (names.length > 2 * count) {
      names = names.sort().slice(0, count);
      beyond = names.at(-1);
    }
    yield;
  }
  return names.sort().slice(0, count);
}

export function* listFolder(path: string, limit: number, cursor = ""): Steps<Page<FileInfo>> {
  const folder = closing(findFolder(fullPath(path)), (found) => reopen(found, constants.O_RDONLY));
  try {
    const names = yield* firstNames(folder, Buffer.from(cursor, "base64url").toString("latin1"), limit + 1);
    const base = absolute(path);
    const items: FileInfo[] = [];
    let characters = 0;
    for (const [index, name] of names.entries()) {
      const item = unless("ENOENT", () => describe({ folder, name }, childPath(base, asText(name))));
      if (item) characters += JSON.stringify(item).length;
      if (item) items.push(item);
      if (index + 1 < names.length && (index + 1 === limit || characters > PAGE_CHARACTERS)) {
        return { items, nextCursor: Buffer.from(name, "latin1").toString("base64url") };
      }
      yield;
    }
    return { items, nextCursor: null };
  } finally {
    closeSync(folder);
  }
}
