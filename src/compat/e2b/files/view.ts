import type { FileEntry, FileEvent } from "../../../../protocol/files.ts";

const TYPES = { file: "FILE", directory: "DIRECTORY", symlink: "SYMLINK", other: "UNSPECIFIED" };
const TYPE_LETTERS = { file: "", directory: "d", symlink: "L", other: "?" };
const EVENTS = { created: "CREATE", modified: "WRITE", removed: "REMOVE", renamed: "RENAME", attributes: "CHMOD" };

/** As Go prints a mode: setuid, setgid and sticky are letters before the nine bits. */
function permissionsOf({ type, mode }: FileEntry): string {
  const special = [..."ugt"].filter((_, at) => mode & (0o4000 >> at)).join("");
  const bits = [..."rwxrwxrwx"].map((letter, at) => (mode & (0o400 >> at) ? letter : "-")).join("");
  return (TYPE_LETTERS[type] + special || "-") + bits;
}

/** A symlink has the type and the mode of what it leads to. */
export function viewEntry(entry: FileEntry): object {
  const { name, path, size, owner, group, modifiedAt, target, leadsTo, metadata } = entry;
  const { type, mode } = leadsTo ?? entry;
  return {
    name,
    type: `FILE_TYPE_${TYPES[type]}`,
    path,
    size: String(size),
    mode: mode & 0o777,
    permissions: permissionsOf(entry),
    owner,
    group,
    // Protobuf has no year 0.
    modifiedTime: modifiedAt.replace(/^0000/, "0001"),
    symlinkTarget: leadsTo?.path ?? target,
    metadata: metadata?.length ? Object.fromEntries(metadata) : undefined,
  };
}

export function viewEvent({ type, name, entry }: FileEvent): object {
  return { name, type: `EVENT_TYPE_${EVENTS[type]}`, entry: entry && viewEntry(entry) };
}
