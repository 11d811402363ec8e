import { ptr } from "bun:ffi";
import { constants, openSync, readlinkSync } from "node:fs";
import { check, cString, libc } from "./libc.ts";
import { O_CLOEXEC, O_PATH, walk } from "./walk.ts";

export { O_PATH };

/** The same number on every architecture. */
const OPENAT2 = 437;
const AT_FDCWD = -100;
export const RESOLVE = { noMountCrossing: 1, noMagicLinks: 2, noSymlinks: 4, beneath: 8, inRoot: 16 } as const;

export interface OpenOptions {
  /** The folder that a relative path starts from. */
  at?: number;
  /** For a file that is being made. */
  mode?: number;
  resolve?: number;
}

let root: { folder: number; path: string } | undefined;
let walking = false;

/** For a kernel with no `openat2`. It cannot be combined with `confinePaths`. */
export function openByWalking(): void {
  walking = true;
}

/** From now on a folder stands for `/` in every path, and in every symlink, that is opened here. */
export function confinePaths(path: string): void {
  const folder = openSync(path, O_PATH);
  root = { folder, path: readlinkSync(`/proc/self/fd/${folder}`, "latin1") };
}

/** Where an open file is now, a character a byte, as `openPath` would take it. */
export function realPathOf(fd: number): string {
  return readlinkSync(`/proc/self/fd/${fd}`, "latin1").slice(root?.path.length) || "/";
}

function confined(path: Buffer, { at, resolve = 0 }: OpenOptions): { path: Buffer; at: number; resolve: number } {
  const relative = at !== undefined && path[0] !== "/".charCodeAt(0);
  // With rules of its own, or with no name at all, a relative path stays beneath its folder.
  if (!root || (relative && (resolve !== 0 || `${path}` === "."))) return { path, at: at ?? AT_FDCWD, resolve };
  const whole = relative ? Buffer.concat([Buffer.from(`${realPathOf(at)}/`, "latin1"), path]) : path;
  return { path: whole, at: root.folder, resolve: resolve | RESOLVE.inRoot };
}

/** Opens a path without following `/proc`'s links to open files, which lead to what the guest has hidden. */
export function openPath(given: string | Uint8Array, flags: number, doing: string, options: OpenOptions = {}): number {
  const { mode = 0 } = options;
  const { path, at, resolve } = confined(Buffer.from(given), options);
  if (walking) {
    const rules = {
      noSymlinks: !!(resolve & RESOLVE.noSymlinks),
      noMountCrossing: !!(resolve & RESOLVE.noMountCrossing),
    };
    return walk(at, path.toString("latin1"), flags, mode, rules, doing);
  }
  const how = new Uint32Array([flags | O_CLOEXEC, 0, mode, 0, resolve | RESOLVE.noMagicLinks, 0]);
  // One buffer holds the options and the path after them, so neither can be collected early.
  const bytes = Buffer.concat([new Uint8Array(how.buffer), cString(path)]);
  return check(libc.syscall(OPENAT2, at, ptr(bytes, how.byteLength), bytes, how.byteLength), doing);
}

export function openFolder(path: string | Uint8Array, doing: string, options?: OpenOptions): number {
  return openPath(path, O_PATH | constants.O_DIRECTORY, doing, options);
}
