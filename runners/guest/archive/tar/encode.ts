import { USER } from "../../../../protocol/guest.ts";
import {
  BLOCK,
  type ByteString,
  checksumOf,
  type Entry,
  type Extent,
  FIELD,
  type Field,
  paddingOf,
  storedBytes,
  TYPE_FLAGS,
  USTAR,
  XATTR_KEY,
} from "./entry.ts";
import { encodeRecord, encodeTime, escapeKey, type PaxRecord } from "./pax.ts";

export const END_BYTES = 2 * BLOCK;

const NAME_BYTES = FIELD.name[1];
const LARGEST_OCTAL = 8 ** 11 - 1;

function putText(block: Buffer, [start, end]: Field, text: ByteString): void {
  for (let at = Math.min(text.length, end - start) - 1; at >= 0; at--) block[start + at] = text.charCodeAt(at);
}

/** A number that does not fit is in a pax record, and its field holds zero. */
function putOctal(block: Buffer, [start, end]: Field, value: number): void {
  let left = value < 0 || value > LARGEST_OCTAL ? 0 : value;
  for (let at = end - 2; at >= start; at--, left = Math.floor(left / 8)) block[at] = 0x30 + (left & 7);
}

function putHeader(block: Buffer, entry: Entry, name: ByteString, flag: string, size: number): void {
  putText(block, FIELD.name, name);
  putOctal(block, FIELD.mode, entry.mode);
  putOctal(block, FIELD.uid, USER.id);
  putOctal(block, FIELD.gid, USER.id);
  putOctal(block, FIELD.size, size);
  putOctal(block, FIELD.mtime, entry.mtime.seconds);
  putText(block, FIELD.type, flag);
  if (flag !== "x") putText(block, FIELD.target, entry.target);
  putText(block, FIELD.magic, USTAR);
  putOctal(block, FIELD.checksum, checksumOf(block));
}

function padded(text: ByteString): number {
  return text.length + paddingOf(text.length);
}

/** GNU tar learns the length of a file that ends in a hole from a last, empty extent. */
function sparseMap(extents: Extent[], size: number): ByteString {
  return `${extents.length + 1}\n${extents.map(([offset, length]) => `${offset}\n${length}\n`).join("")}${size}\n0\n`;
}

/**
 * All that goes before an entry's data, in pax format. Sparse files are in GNU's format 1.0.
 * It is written over `spare` if it fits there.
 */
export function encodeHeader(entry: Entry, spare?: Buffer): Buffer {
  const { mtime, extents, target } = entry;
  const map = extents ? sparseMap(extents, entry.size) : "";
  const size = padded(map) + storedBytes(entry);
  const name = extents ? "GNUSparseFile.0/data" : entry.type === "folder" ? `${entry.path}/` : entry.path;

  const records: PaxRecord[] = entry.xattrs.map(([key, value]) => [XATTR_KEY + escapeKey(key), value]);
  if (name.length > NAME_BYTES) records.push(["path", name]);
  if (target.length > NAME_BYTES) records.push(["linkpath", target]);
  if (size > LARGEST_OCTAL) records.push(["size", String(size)]);
  if (mtime.nanos > 0 || mtime.seconds < 0 || mtime.seconds > LARGEST_OCTAL) records.push(["mtime", encodeTime(mtime)]);
  if (extents) {
    records.push(["GNU.sparse.major", "1"], ["GNU.sparse.minor", "0"]);
    records.push(["GNU.sparse.name", entry.path], ["GNU.sparse.realsize", String(entry.size)]);
  }

  const pax = records.map(encodeRecord).join("");
  const start = pax ? BLOCK + padded(pax) : 0;
  const length = start + BLOCK + padded(map);
  const bytes = spare && length <= spare.length ? spare.subarray(0, length).fill(0) : Buffer.alloc(length);
  if (pax) {
    putHeader(bytes, entry, "PaxHeader", "x", pax.length);
    bytes.write(pax, BLOCK, "latin1");
  }
  putHeader(bytes.subarray(start), entry, name, TYPE_FLAGS[entry.type], size);
  if (map) bytes.write(map, start + BLOCK, "latin1");
  return bytes;
}
