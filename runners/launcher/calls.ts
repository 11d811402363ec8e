import { dlopen } from "bun:ffi";

/** What only disks need of libc, so that the guest's start does not pay for binding it. */
export const { symbols: calls } = dlopen("libc.so.6", {
  flock: { args: ["i32", "i32"], returns: "i32" },
  lseek: { args: ["i32", "i64", "i32"], returns: "i64" },
  syscall: { args: ["i64", "i64", "ptr", "u64", "u64"], returns: "i32" },
});
