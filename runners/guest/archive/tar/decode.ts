import { SandplaneError } from "../../../../protocol/errors.ts";
import {
  type ByteString,
  checksumOf,
  type Entry,
  FIELD,
  type Field,
  refusal,
  TYPE_FLAGS,
  USER_XATTRS,
  USTAR,
  XATTR_KEY,
} from "./entry.ts";
import { decimal, decodeTime, type PaxRecord, unescapeKey } from "./pax.ts";

export const OLD_SPARSE_FLAG = "S";

const TYPES = new Map([
  ...Object.entries(TYPE_FLAGS).map(([type, flag]) => [flag, type as Entry["type"]] as const),
  ...["", "7", OLD_SPARSE_FLAG].map((flag) => [flag, "file"] as const),
]);

const OTHER_FORMATS = { zip: "PK\x03\x04", xz: "\xfd7zXZ", zstd: "\x28\xb5\x2f\xfd", bzip2: "BZh" };

export function notTar(start: Buffer): SandplaneError {
  const text = start.toString("latin1", 0, 8);
  const [format] = Object.entries(OTHER_FORMATS).find(([, magic]) => text.startsWith(magic)) ?? [];
  const what = format ? `in ${format} format` : text ? "not a tar" : "empty";
  return new SandplaneError("invalid", `the archive is ${what}: it must be a tar, plain or gzip`);
}

export function textAt(block: Buffer, [start, end]: Field): ByteString {
  let stop = start;
  while (stop < end && block[stop]) stop++;
  return block.toString("latin1", start, stop);
}

/** Octal, or GNU's base 256. NaN if it is neither, or too large to count with. */
export function numberAt(block: Buffer, [start, end]: Field): number {
  const first = block[start] as number;
  let value = 0;
  if (first & 0x80) {
    value = first === 0xff ? -1 : first & 0x7f;
    for (let at = start + 1; at < end; at++) value = value * 256 + (block[at] as number);
    return Number.isSafeInteger(value) ? value : Number.NaN;
  }
  let at = start;
  while (at < end && block[at] === 0x20) at++;
  for (; at < end && block[at] !== 0 && block[at] !== 0x20; at++) {
    const digit = (block[at] as number) - 0x30;
    value = digit >= 0 && digit < 8 ? value * 8 + digit : Number.NaN;
  }
  return value;
}

/** True also of a header that is damaged elsewhere, or cut short. */
export function hasMagic(start: Buffer): boolean {
  return textAt(start, FIELD.magic).startsWith("ustar");
}

export function isHeader(block: Buffer): boolean {
  return numberAt(block, FIELD.checksum) === checksumOf(block);
}

export function nameOf(block: Buffer): ByteString {
  // GNU's own format keeps other things where the prefix would be.
  const prefix = block[FIELD.prefix[0]] && block.toString("latin1", ...FIELD.magic) === USTAR;
  return (prefix ? `${textAt(block, FIELD.prefix)}/` : "") + textAt(block, FIELD.name);
}

/** What a header and the records before it say. Its `size` is that of the data that follows. */
export function decodeEntry(block: Buffer, records: PaxRecord[]): Entry {
  let path = nameOf(block);
  let sparseName: ByteString | undefined;
  let target = textAt(block, FIELD.target);
  let size = numberAt(block, FIELD.size);
  let mtime = { seconds: numberAt(block, FIELD.mtime), nanos: 0 };
  const xattrs: Entry["xattrs"] = [];
  for (const [key, value] of records) {
    if (key === "mtime") mtime = decodeTime(value);
    else if (key === "path") path = value;
    else if (key === "linkpath") target = value;
    else if (key === "size") size = decimal(value);
    else if (key === "GNU.sparse.name") sparseName = value;
    else if (key.startsWith(XATTR_KEY + USER_XATTRS)) xattrs.push([unescapeKey(key.slice(XATTR_KEY.length)), value]);
  }
  path = sparseName ?? path;

  const flag = textAt(block, FIELD.type);
  const mode = numberAt(block, FIELD.mode);
  let type = TYPES.get(flag);
  if (flag === "3" || flag === "4") throw refusal(path, "is a device");
  if (!type) throw refusal(path, `has the unknown type ${JSON.stringify(flag)}`);
  if (!(size >= 0 && mode >= 0) || Number.isNaN(mtime.seconds)) throw refusal(path, "has a malformed number");
  if (path.includes("\0") || target.includes("\0") || xattrs.some(([name]) => name.includes("\0"))) {
    throw refusal(path, "has a NUL in a name");
  }
  // Before ustar, only the slash marked a folder.
  if (type === "file" && size === 0 && path.endsWith("/")) type = "folder";
  return { type, path, mode: mode & 0o7777, mtime, size: type === "file" ? size : 0, target, xattrs };
}
