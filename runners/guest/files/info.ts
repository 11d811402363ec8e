import { constants } from "node:fs";
import type { FileInfo } from "../../../protocol/api/files.ts";
import { type FileEntry, METADATA_XATTRS } from "../../../protocol/files.ts";
import { absolute, childPath } from "../../../protocol/paths.ts";
import { realPathOf } from "../../linux/open.ts";
import { groupName, ownerName } from "./accounts.ts";
import { closing, find, findFolder, fullPath, split } from "./paths.ts";
import { asText, type Place, readLink, reopen, status, userXattrs } from "./system.ts";

const TYPES: Record<number, FileInfo["type"]> = {
  [constants.S_IFREG]: "file",
  [constants.S_IFDIR]: "directory",
  [constants.S_IFLNK]: "symlink",
};
/** The last moment that ISO 8601 can write with four digits. A program can set a later time. */
const LATEST_MS = 253_402_300_799_999;
/** Some filesystems hold far more, and an entry must fit in a page. */
const METADATA_CHARACTERS = 8192;

const kindOf = (mode: number): Pick<FileInfo, "type" | "mode"> => ({
  type: TYPES[mode & constants.S_IFMT] ?? "other",
  mode: mode & 0o7777,
});

function metadataOf(found: number): FileEntry["metadata"] {
  let characters = 0;
  return closing(reopen(found, constants.O_RDONLY), userXattrs)
    .filter(([name]) => name.startsWith(METADATA_XATTRS))
    .filter((xattr) => {
      characters += xattr.join("").length;
      return characters <= METADATA_CHARACTERS;
    })
    .map(([name, value]) => [asText(name.slice(METADATA_XATTRS.length)), asText(value)]);
}

/** Leaves out what it cannot reach: a symlink may lead nowhere, and a file may be closed to the user. */
function detailsOf({ folder, name }: Place, isLink: boolean): Pick<FileEntry, "metadata" | "leadsTo"> {
  const details: ReturnType<typeof detailsOf> = {};
  try {
    closing(find(childPath(realPathOf(folder), name)), (found) => {
      const kind = kindOf(status(found).mode);
      if (isLink) details.leadsTo = { path: asText(realPathOf(found)), ...kind };
      if (kind.type !== "other") details.metadata = metadataOf(found);
    });
  } catch {}
  return details;
}

export function describe({ folder, name }: Place, path: string, details = false): FileEntry {
  const { mode, size, mtime, uid, gid } = status(folder, name);
  const kind = kindOf(mode);
  const ms = Math.min(LATEST_MS, mtime.seconds * 1000 + Math.floor(mtime.nanos / 1e6));
  return {
    name: path.slice(path.lastIndexOf("/") + 1),
    path,
    ...kind,
    size: Math.min(size, Number.MAX_SAFE_INTEGER),
    modifiedAt: new Date(Math.max(ms, Date.parse("0000-01-01T00:00:00Z"))).toISOString(),
    owner: ownerName(uid),
    group: groupName(gid),
    ...(kind.type === "symlink" && { target: asText(readLink(folder, name)) }),
    ...(details && detailsOf({ folder, name }, kind.type === "symlink")),
  };
}

export function statFile(path: string, details?: boolean): FileEntry {
  const full = fullPath(path);
  const [parent, name] = full.endsWith("/") ? [full, "."] : split(full);
  return closing(findFolder(parent), (folder) => describe({ folder, name }, absolute(path), details));
}
