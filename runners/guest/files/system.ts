// The system calls that file methods need beyond those of archives.
import { dlopen } from "bun:ffi";
import { close, constants, fsync, openSync, read, write } from "node:fs";
import { check, cString } from "../../linux/libc.ts";
import type { ByteString } from "../archive/tar/entry.ts";

export const { symbols: c } = dlopen("libc.so.6", {
  faccessat: { args: ["i32", "ptr", "i32", "i32"], returns: "i32" },
  inotify_add_watch: { args: ["i32", "ptr", "u32"], returns: "i32" },
  inotify_init1: { args: ["i32"], returns: "i32" },
  inotify_rm_watch: { args: ["i32", "i32"], returns: "i32" },
  linkat: { args: ["i32", "ptr", "i32", "ptr", "i32"], returns: "i32" },
  renameat2: { args: ["i32", "ptr", "i32", "ptr", "u32"], returns: "i32" },
  unlinkat: { args: ["i32", "ptr", "i32"], returns: "i32" },
});

export const O_CLOEXEC = 0x80000;
const AT = { effectiveIds: 0x200, removeFolder: 0x200, follow: 0x400 };
const RENAME_NOREPLACE = 1;

/** One name in an open folder. */
export interface Place {
  folder: number;
  name: ByteString;
}

export const asBytes = (text: string): ByteString => Buffer.from(text).toString("latin1");
export const asText = (name: ByteString): string => Buffer.from(name, "latin1").toString();
export const pathOf = (fd: number): string => `/proc/self/fd/${fd}`;
const cName = (name: ByteString): Uint8Array => cString(Buffer.from(name, "latin1"));

/** Opens what an `O_PATH` descriptor stands for. It never waits, as it would for a lease that a process holds. */
export function reopen(fd: number, flags: number): number {
  return openSync(pathOf(fd), flags | constants.O_NONBLOCK | O_CLOEXEC);
}

export function requireWritable({ folder, name }: Place): void {
  check(c.faccessat(folder, cName(name), constants.W_OK, AT.effectiveIds), "check access");
}

/** Gives a name to a file that has none. */
export function linkFile(fd: number, { folder, name }: Place): true {
  check(c.linkat(folder, cString(pathOf(fd)), folder, cName(name), AT.follow), "link");
  return true;
}

export function rename(from: Place, to: Place, overwrite: boolean): void {
  check(
    c.renameat2(from.folder, cName(from.name), to.folder, cName(to.name), overwrite ? 0 : RENAME_NOREPLACE),
    "move",
  );
}

export function unlink({ folder, name }: Place, isFolder: boolean): true {
  check(c.unlinkat(folder, cName(name), isFolder ? AT.removeFolder : 0), "remove");
  return true;
}

/** For a refusal that the kernel would give in the same case. */
export function errno(code: string): Error {
  return Object.assign(new Error(code), { code });
}

function offThread<T>(start: (done: (error: Error | null, value?: T) => void) => void): Promise<T> {
  return new Promise((resolve, reject) => start((error, value) => (error ? reject(error) : resolve(value as T))));
}

export function readAt(fd: number, into: Uint8Array, position: number): Promise<number> {
  return offThread((done) => read(fd, into, 0, into.length, position, done));
}

export async function append(fd: number, bytes: Uint8Array): Promise<void> {
  for (let at = 0; at < bytes.length; ) {
    at += await offThread<number>((done) => write(fd, bytes, at, bytes.length - at, null, done));
  }
}

export function sync(fd: number): Promise<void> {
  return offThread((done) => fsync(fd, done));
}

/** Closing can take long: the last descriptor of a removed file frees its blocks. */
export function release(fd: number): Promise<void> {
  return new Promise((resolve) => close(fd, () => resolve()));
}
