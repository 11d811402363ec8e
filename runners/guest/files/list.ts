import { closeSync, constants } from "node:fs";
import type { Page } from "../../../protocol/api/common.ts";
import type { FileEntry, FileListing } from "../../../protocol/files.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import { absolute, childPath } from "../../../protocol/paths.ts";
import { RESOLVE } from "../../linux/open.ts";
import type { ByteString } from "../archive/tar/entry.ts";
import { errno, failedWith, PASSED_OVER } from "./errors.ts";
import { describe } from "./info.ts";
import { closing, findFolder, fullPath } from "./paths.ts";
import type { Steps } from "./steps.ts";
import { asText, listMore, reopen, unless } from "./system.ts";

/** A character takes up to three bytes, and a page must fit in a frame. */
export const PAGE_CHARACTERS = LIMITS.jsonFrameBytes / 5;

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

const openForListing = (found: number): number => closing(found, () => reopen(found, constants.O_RDONLY));

function openInner(at: number, name: ByteString): number | undefined {
  try {
    return openForListing(findFolder(name, { at, resolve: RESOLVE.noSymlinks }));
  } catch (error) {
    if (failedWith(error, ...PASSED_OVER)) return undefined;
    throw error;
  }
}

/** A cursor holds the names that lead to the last entry of its page. */
export function* listFolder({ path, limit, cursor = "", depth = 1, details }: FileListing): Steps<Page<FileEntry>> {
  const base = absolute(path);
  const items: FileEntry[] = [];
  let room = limit;
  let characters = 0;
  let last: ByteString[] = [];

  /** Closes the folder. True if the page was full before the folder's end. */
  function* visit(folder: number, above: ByteString[], [after = "", ...deeper]: ByteString[]): Steps<boolean> {
    function* enter(name: ByteString, from: ByteString[]): Steps<boolean> {
      const inner = above.length + 1 < depth ? openInner(folder, name) : undefined;
      return inner !== undefined && (yield* visit(inner, [...above, name], from));
    }
    try {
      if (above.join("/").length > LIMITS.pathBytes) throw errno("TOO_DEEP");
      if (after && (yield* enter(after, deeper))) return true;
      for (const name of yield* firstNames(folder, after, room + 1)) {
        if (room-- === 0 || characters > PAGE_CHARACTERS) return true;
        last = [...above, name];
        const item = unless("ENOENT", () =>
          describe({ folder, name }, childPath(base, asText(last.join("/"))), details),
        );
        if (item) characters += JSON.stringify(item).length;
        if (item) items.push(item);
        if (item?.type === "directory" && (yield* enter(name, []))) return true;
        yield;
      }
      return false;
    } finally {
      closeSync(folder);
    }
  }

  const from = Buffer.from(cursor, "base64url").toString("latin1").split("/");
  const full = yield* visit(openForListing(findFolder(fullPath(path))), [], from);
  return { items, nextCursor: full ? Buffer.from(last.join("/"), "latin1").toString("base64url") : null };
}
