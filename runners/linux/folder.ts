import { ptr } from "bun:ffi";
import { constants } from "node:fs";
import { check, cString, libc } from "./libc.ts";

/** The same number on every architecture. */
const OPENAT2 = 437;
const AT_FDCWD = -100;
const O_CLOEXEC = 0x80000;
const O_PATH = 0x200000;
const RESOLVE_NO_MAGICLINKS = 2;

/** Opens a folder without following `/proc`'s links to open files, which lead to what the guest has hidden. */
export function openFolder(path: string, doing: string): number {
  const how = [O_PATH | O_CLOEXEC | constants.O_DIRECTORY, 0, RESOLVE_NO_MAGICLINKS].map(BigInt);
  // One buffer holds the options and the path after them, so neither can be collected early.
  const bytes = Buffer.concat([new Uint8Array(BigUint64Array.from(how).buffer), cString(path)]);
  const size = how.length * 8;
  return check(libc.syscall(OPENAT2, AT_FDCWD, ptr(bytes, size), bytes, size), doing);
}
