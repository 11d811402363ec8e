import { dlopen, ptr } from "bun:ffi";
import { check, cString } from "../linux/libc.ts";

/** What the guest does not need of libc, so that its start does not pay for binding it. */
export const { symbols: calls } = dlopen("libc.so.6", {
  execve: { args: ["ptr", "ptr", "ptr"], returns: "i32" },
  fchdir: { args: ["i32"], returns: "i32" },
  flock: { args: ["i32", "i32"], returns: "i32" },
  lseek: { args: ["i32", "i64", "i32"], returns: "i64" },
  pivot_root: { args: ["ptr", "ptr"], returns: "i32" },
  sethostname: { args: ["ptr", "u64"], returns: "i32" },
  socket: { args: ["i32", "i32", "i32"], returns: "i32" },
  syscall: { args: ["i64", "i64", "i64", "i64", "i64", "i64"], returns: "i32" },
});

export const AT_FDCWD = -100;
const MKNODAT = process.arch === "arm64" ? 33 : 259;

/** Keeps the buffers of the last call from being collected while the kernel reads them. */
const held: { args: unknown } = { args: undefined };

/** A system call that older C libraries have no function for. */
export function syscall(doing: string, number: number, ...given: Array<number | string | NodeJS.TypedArray>): number {
  const args = given.map((each) => (typeof each === "string" ? cString(each) : each));
  held.args = args;
  const [a = 0, b = 0, c = 0, d = 0, e = 0] = args.map((each) => (typeof each === "number" ? each : ptr(each)));
  return check(calls.syscall(number, a, b, c, d, e), doing);
}

export function makeNode(path: string | Uint8Array, mode: number, device: number): void {
  syscall(`making ${path}`, MKNODAT, AT_FDCWD, cString(path), mode, device);
}
