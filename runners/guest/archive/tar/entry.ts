import { toText } from "../../../../protocol/bytes.ts";
import { SandplaneError } from "../../../../protocol/errors.ts";

/** Bytes held one to a character, because a name on Linux need not be UTF-8. */
export type ByteString = string;

export interface Time {
  seconds: number;
  nanos: number;
}

export type Extent = [offset: number, length: number];

export const TYPE_FLAGS = { file: "0", hardLink: "1", symlink: "2", folder: "5", fifo: "6" } as const;

export interface Entry {
  type: keyof typeof TYPE_FLAGS;
  path: ByteString;
  mode: number;
  mtime: Time;
  /** A file's length, holes included. */
  size: number;
  /** Where a link points. */
  target: ByteString;
  xattrs: Array<[name: ByteString, value: ByteString]>;
  /** The parts of a sparse file that hold data, in order. */
  extents?: Extent[] | undefined;
}

/** What keeps an archive from filling the guest's memory or using up its descriptors. */
export const ARCHIVE_LIMITS = {
  headerBytes: 2 ** 20,
  pathBytes: 2 ** 16,
  depth: 4096,
  extents: 2 ** 20,
  /** The paths of folders, or of files with several links, which are kept until the end. */
  rememberedBytes: 2 ** 27,
} as const;

export const BLOCK = 512;

/** Where each field of a header starts and ends. */
export const FIELD = {
  name: [0, 100],
  mode: [100, 108],
  uid: [108, 116],
  gid: [116, 124],
  size: [124, 136],
  mtime: [136, 148],
  checksum: [148, 156],
  type: [156, 157],
  target: [157, 257],
  magic: [257, 265],
  prefix: [345, 500],
} as const;

export type Field = readonly [start: number, end: number];

export const USTAR = "ustar\x0000";
export const XATTR_KEY = "SCHILY.xattr.";
export const USER_XATTRS = "user.";

export function paddingOf(size: number): number {
  return (BLOCK - (size % BLOCK)) % BLOCK;
}

export function storedBytes({ extents, size }: Entry): number {
  return extents ? extents.reduce((sum, [, length]) => sum + length, 0) : size;
}

const summed = new Uint8Array(BLOCK);
const summedWords = new Int32Array(summed.buffer);

/** The sum of a header's bytes, with its checksum field read as spaces. Byte by byte it would cost more than the rest. */
export function checksumOf(block: Uint8Array): number {
  summed.set(block.length > BLOCK ? block.subarray(0, BLOCK) : block);
  summed.fill(0x20, FIELD.checksum[0], FIELD.checksum[1]);
  let sum = 0;
  for (let at = 0; at < BLOCK / 4; at++) {
    const word = summedWords[at] as number;
    sum += (word & 0xff) + ((word >> 8) & 0xff) + ((word >> 16) & 0xff) + (word >>> 24);
  }
  return sum;
}

/** A path as text for a message. */
export function shown(path: ByteString): string {
  return toText(Buffer.from(path.length > 1000 ? `${path.slice(0, 500)}...${path.slice(-500)}` : path, "latin1"));
}

export function refusal(path: ByteString, why: string, code: "invalid" | "too_large" = "invalid"): SandplaneError {
  return new SandplaneError(code, `the archive's entry ${JSON.stringify(shown(path))} ${why}`);
}
