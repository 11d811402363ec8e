import { ptr } from "bun:ffi";
import { constants } from "node:fs";
import { check, cString, libc } from "./libc.ts";

/** The same number on every architecture. */
const OPENAT2 = 437;
const AT_FDCWD = -100;
const O_CLOEXEC = 0x80000;
export const O_PATH = 0x200000;
export const RESOLVE = { noMountCrossing: 1, noMagicLinks: 2, noSymlinks: 4, beneath: 8 } as const;

export interface OpenOptions {
  /** The folder that a relative path starts from. */
  at?: number;
  /** For a file that is being made. */
  mode?: number;
  resolve?: number;
}

/** Opens a path without following `/proc`'s links to open files, which lead to what the guest has hidden. */
export function openPath(path: string | Uint8Array, flags: number, doing: string, options: OpenOptions = {}): number {
  const { at = AT_FDCWD, mode = 0, resolve = 0 } = options;
  const how = new Uint32Array([flags | O_CLOEXEC, 0, mode, 0, resolve | RESOLVE.noMagicLinks, 0]);
  // One buffer holds the options and the path after them, so neither can be collected early.
  const bytes = Buffer.concat([new Uint8Array(how.buffer), cString(path)]);
  return check(libc.syscall(OPENAT2, at, ptr(bytes, how.byteLength), bytes, how.byteLength), doing);
}

export function openFolder(path: string | Uint8Array, doing: string, options?: OpenOptions): number {
  return openPath(path, O_PATH | constants.O_DIRECTORY, doing, options);
}
