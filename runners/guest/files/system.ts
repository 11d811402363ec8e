// System calls on one name in an open folder. Names are bytes, and no call changes or opens what a symlink leads to.
import { dlopen } from "bun:ffi";
import { constants, openSync } from "node:fs";
import { check, libc } from "../../linux/libc.ts";
import { type ByteString, type Entry, type Time, USER_XATTRS } from "../archive/tar/entry.ts";
import { errno, failedWith } from "./errors.ts";

const { symbols: c } = dlopen("libc.so.6", {
  faccessat: { args: ["i32", "ptr", "i32", "i32"], returns: "i32" },
  fchmod: { args: ["i32", "u32"], returns: "i32" },
  fgetxattr: { args: ["i32", "ptr", "ptr", "u32"], returns: "i32" },
  flistxattr: { args: ["i32", "ptr", "u32"], returns: "i32" },
  fsetxattr: { args: ["i32", "ptr", "ptr", "u32", "i32"], returns: "i32" },
  fstatfs: { args: ["i32", "ptr"], returns: "i32" },
  futimens: { args: ["i32", "ptr"], returns: "i32" },
  getdents64: { args: ["i32", "ptr", "u32"], returns: "i32" },
  linkat: { args: ["i32", "ptr", "i32", "ptr", "i32"], returns: "i32" },
  lseek: { args: ["i32", "i64", "i32"], returns: "i64" },
  mkdirat: { args: ["i32", "ptr", "u32"], returns: "i32" },
  mkfifoat: { args: ["i32", "ptr", "u32"], returns: "i32" },
  pread: { args: ["i32", "ptr", "u32", "i64"], returns: "i32" },
  pwrite: { args: ["i32", "ptr", "u32", "i64"], returns: "i32" },
  readlinkat: { args: ["i32", "ptr", "ptr", "u32"], returns: "i32" },
  renameat2: { args: ["i32", "ptr", "i32", "ptr", "u32"], returns: "i32" },
  statx: { args: ["i32", "ptr", "i32", "u32", "ptr"], returns: "i32" },
  symlinkat: { args: ["ptr", "i32", "ptr"], returns: "i32" },
  unlinkat: { args: ["i32", "ptr", "i32"], returns: "i32" },
  utimensat: { args: ["i32", "ptr", "ptr", "i32"], returns: "i32" },
});

export const O_CLOEXEC = 0x80000;
const AT = { noFollow: 0x100, effectiveIds: 0x200, removeFolder: 0x200, follow: 0x400, emptyPath: 0x1000 };
const RENAME_NOREPLACE = 1;
const BASIC_STATS = 0x7ff;
const UTIME_OMIT = (1n << 30n) - 2n;
const PROC_MAGIC = 0x9fa0;
const DT_REG = 8;
export const SEEK = { data: 3, hole: 4 } as const;

/** One name in an open folder. */
export interface Place {
  folder: number;
  name: ByteString;
}

export const asBytes = (text: string): ByteString => Buffer.from(text).toString("latin1");
export const asText = (name: ByteString): string => Buffer.from(name, "latin1").toString();
export const pathOf = (fd: number): string => `/proc/self/fd/${fd}`;

// Calls are synchronous, so they can share their buffers. A name that is cut to fit is still too long for the kernel.
const names = [Buffer.alloc(4098), Buffer.alloc(4098)] as const;
const answer = Buffer.alloc(2 ** 16);
const times = new BigInt64Array([0n, UTIME_OMIT, 0n, 0n]);

function cName(name: ByteString, slot: 0 | 1 = 0): Buffer {
  const bytes = names[slot];
  bytes[bytes.write(name, 0, bytes.length - 1, "latin1")] = 0;
  return bytes;
}

function cTimes({ seconds, nanos }: Time): BigInt64Array {
  times[2] = BigInt(seconds);
  times[3] = BigInt(nanos);
  return times;
}

const answered = (length: number): ByteString => answer.toString("latin1", 0, length);
const int64At = (at: number): number => answer.readInt32LE(at + 4) * 2 ** 32 + answer.readUInt32LE(at);

/** Undefined where the call fails with `code`. */
export function unless<T>(code: string, call: () => T): T | undefined {
  try {
    return call();
  } catch (error) {
    if (failedWith(error, code)) return undefined;
    throw error;
  }
}

export interface Status {
  /** With the type's bits. */
  mode: number;
  links: number;
  uid: number;
  gid: number;
  size: number;
  allocated: number;
  mtime: Time;
  device: number;
  inode: bigint;
}

/** Without a name, of `fd` itself. */
export function status(fd: number, name: ByteString = ""): Status {
  check(c.statx(fd, cName(name), AT.noFollow | AT.emptyPath, BASIC_STATS, answer), "stat");
  return {
    mode: answer.readUInt16LE(28),
    links: answer.readUInt32LE(16),
    uid: answer.readUInt32LE(20),
    gid: answer.readUInt32LE(24),
    inode: answer.readBigUInt64LE(32),
    size: int64At(40),
    allocated: int64At(48) * 512,
    mtime: { seconds: int64At(112), nanos: answer.readUInt32LE(120) },
    device: answer.readUInt32LE(136) * 2 ** 20 + answer.readUInt32LE(140),
  };
}

export interface Listed {
  name: ByteString;
  /** False also where the filesystem does not say. */
  isFile: boolean;
}

/** The folder's next names, or nothing after the last. */
export function listMore(folder: number): Listed[] | undefined {
  const length = check(c.getdents64(folder, answer, answer.length / 8), "list");
  const listed: Listed[] = [];
  for (let at = 0; at < length; at += answer.readUInt16LE(at + 16)) {
    const name = answer.toString("latin1", at + 19, answer.indexOf(0, at + 19));
    if (name !== "." && name !== "..") listed.push({ name, isFile: answer[at + 18] === DT_REG });
  }
  return length > 0 ? listed : undefined;
}

export function userXattrs(fd: number): Entry["xattrs"] {
  const list = (room: number): number => check(c.flistxattr(fd, answer, room), "list xattrs");
  // The kernel allocates all the room that it is offered, and most files need none.
  if (!unless("ENOTSUP", () => list(0))) return [];
  return answered(list(answer.length))
    .split("\0")
    .filter((name) => name.startsWith(USER_XATTRS))
    .map((name) => [name, answered(check(c.fgetxattr(fd, cName(name), answer, answer.length), "read an xattr"))]);
}

export function setXattrs(fd: number, xattrs: Entry["xattrs"]): void {
  for (const [name, value] of xattrs) {
    check(c.fsetxattr(fd, cName(name), Buffer.from(`${value}\0`, "latin1"), value.length, 0), "set an xattr");
  }
}

export function isProc(fd: number): boolean {
  check(c.fstatfs(fd, answer), "stat");
  return answer.readUInt32LE(0) === PROC_MAGIC;
}

export function open(folder: number, name: ByteString, flags: number, mode = 0): number {
  return check(libc.openat(folder, cName(name), flags | constants.O_NOFOLLOW | O_CLOEXEC, mode), "open");
}

// For small files, these two and `libc.close` take far less time than the runtime's own.
export function readInto(fd: number, into: Uint8Array, position: number): number {
  return check(c.pread(fd, into, into.length, position), "read");
}

export function writeAll(fd: number, bytes: Uint8Array, position: number): void {
  if (bytes.length === 0) return;
  const written = check(c.pwrite(fd, bytes, bytes.length, position), "write");
  if (written < bytes.length) writeAll(fd, bytes.subarray(written), position + written);
}

export function seek(fd: number, from: number, what: number): number {
  return check(Number(c.lseek(fd, from, what)), "seek");
}

export function readLink(folder: number, name: ByteString): ByteString {
  return answered(check(c.readlinkat(folder, cName(name), answer, answer.length), "read a link"));
}

export function makeFolder(folder: number, name: ByteString): void {
  check(c.mkdirat(folder, cName(name), 0o755), "make a folder");
}

export function makeFifo(folder: number, name: ByteString): void {
  check(c.mkfifoat(folder, cName(name), 0o600), "make a FIFO");
}

export function makeSymlink(folder: number, name: ByteString, target: ByteString, mtime: Time): void {
  check(c.symlinkat(cName(target, 1), folder, cName(name)), "make a symlink");
  check(c.utimensat(folder, cName(name), cTimes(mtime), AT.noFollow), "set the time");
}

export function makeLink(folder: number, name: ByteString, fromFolder: number, from: ByteString): void {
  check(c.linkat(fromFolder, cName(from, 1), folder, cName(name), 0), "make a hard link");
}

/** Opens what an `O_PATH` descriptor stands for. It never waits, as it would for a lease that a process holds. */
export function reopen(fd: number, flags: number): number {
  return openSync(pathOf(fd), flags | constants.O_NONBLOCK | O_CLOEXEC);
}

export function requireWritable({ folder, name }: Place): void {
  check(c.faccessat(folder, cName(name), constants.W_OK, AT.effectiveIds), "check access");
}

/** Gives a name to a file that has none. */
export function linkFile(fd: number, { folder, name }: Place): true {
  check(c.linkat(folder, cName(pathOf(fd), 1), folder, cName(name), AT.follow), "link");
  return true;
}

export function rename(from: Place, to: Place, overwrite: boolean): void {
  const move = (flags: number): number =>
    check(c.renameat2(from.folder, cName(from.name, 1), to.folder, cName(to.name), flags), "move");
  if (!overwrite) {
    if (unless("EINVAL", () => move(RENAME_NOREPLACE)) !== undefined) return;
    // gVisor and NFS cannot refuse by themselves.
    if (unless("ENOENT", () => status(to.folder, to.name))) throw errno("EEXIST");
  }
  move(0);
}

export function unlink({ folder, name }: Place, isFolder: boolean): true {
  check(c.unlinkat(folder, cName(name), isFolder ? AT.removeFolder : 0), "remove");
  return true;
}

export function remove(folder: number, name: ByteString): void {
  unless("ENOENT", () => unlink({ folder, name }, false));
}

export function setMode(fd: number, mode: number): void {
  check(c.fchmod(fd, mode), "set the mode");
}

export function setTime(fd: number, mtime: Time): void {
  check(c.futimens(fd, cTimes(mtime)), "set the time");
}
