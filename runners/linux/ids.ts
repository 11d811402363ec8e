import { dlopen } from "bun:ffi";
import { check } from "./libc.ts";

/** The numbers of `setresuid` and `setresgid`. The C library's functions would change every thread. */
const CALLS = process.arch === "x64" ? { uid: 117, gid: 119 } : { uid: 147, gid: 149 };
const UNCHANGED = -1;

const load = () => dlopen("libc.so.6", { syscall: { args: ["i64", "i64", "i64", "i64"], returns: "i32" } }).symbols;
let c: ReturnType<typeof load> | undefined;

/** For this thread alone. Its real and saved ids stay, so it can come back, and the new user cannot signal it. */
export function setEffective(kind: "uid" | "gid", id: number): number {
  c ??= load();
  return check(c.syscall(CALLS[kind], UNCHANGED, id, UNCHANGED), `changing the effective ${kind}`);
}
