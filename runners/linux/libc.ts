import { CString, dlopen, type Pointer, read } from "bun:ffi";

const { symbols } = dlopen("libc.so.6", {
  __errno_location: { returns: "ptr" },
  strerror: { args: ["i32"], returns: "ptr" },
  capset: { args: ["ptr", "ptr"], returns: "i32" },
  close: { args: ["i32"], returns: "i32" },
  dup2: { args: ["i32", "i32"], returns: "i32" },
  fchown: { args: ["i32", "u32", "u32"], returns: "i32" },
  fcntl: { args: ["i32", "i32", "i32"], returns: "i32" },
  ioctl: { args: ["i32", "u64", "ptr"], returns: "i32" },
  kill: { args: ["i32", "i32"], returns: "i32" },
  mount: { args: ["ptr", "ptr", "ptr", "u64", "ptr"], returns: "i32" },
  openat: { args: ["i32", "ptr", "i32", "u32"], returns: "i32" },
  pipe2: { args: ["ptr", "i32"], returns: "i32" },
  prctl: { args: ["i32", "u64", "u64", "u64", "u64"], returns: "i32" },
  prlimit: { args: ["i32", "i32", "ptr", "ptr"], returns: "i32" },
  setfsgid: { args: ["u32"], returns: "i32" },
  setfsuid: { args: ["u32"], returns: "i32" },
  setpriority: { args: ["i32", "u32", "i32"], returns: "i32" },
  signal: { args: ["i32", "u64"], returns: "u64" },
  syscall: { args: ["i64", "i64", "u64", "ptr", "u64"], returns: "i32" },
  umount2: { args: ["ptr", "i32"], returns: "i32" },
  unshare: { args: ["i32"], returns: "i32" },
  waitid: { args: ["i32", "u32", "ptr", "i32"], returns: "i32" },
});

/** A copy, so that a call which a kernel lacks can be replaced. */
export const libc = { ...symbols };

const errno = libc.__errno_location() as Pointer;
/** The runtime has no name for it. */
const EDQUOT = 122;

/** Turns a failed call's errno into an error that says what was being done. Its `code` is as in `node:fs`. */
export function check(result: number, doing: string): number {
  if (result !== -1) return result;
  const number = read.i32(errno);
  const error = new Error(`${doing}: ${new CString(libc.strerror(number) as Pointer)}`);
  // Loaded only now, because the guest's start should not wait for it.
  const code = number === EDQUOT ? "EDQUOT" : require("node:util").getSystemErrorName(-number);
  throw Object.assign(error, { code });
}

export function cString(text: string | Uint8Array): Uint8Array {
  return typeof text === "string" ? Buffer.from(`${text}\0`) : Buffer.concat([text, new Uint8Array(1)]);
}
