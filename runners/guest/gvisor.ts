import { setEffective } from "../linux/ids.ts";
import { libc } from "../linux/libc.ts";
import { openByWalking } from "../linux/open.ts";
import { asUser } from "./user.ts";

/** Stands in for the system calls that gVisor lacks. Without `setfsuid`, file calls would run as root. */
export function adaptToGvisor(): void {
  openByWalking();
  const { pipe2 } = libc;
  Object.assign(libc, {
    setfsuid: (id: number) => setEffective("uid", id),
    setfsgid: (id: number) => setEffective("gid", id),
    // A pipe cannot be given away there, and an exec must own its own to open `/dev/stdout`.
    pipe2: (ends: Int32Array, flags: number) => asUser(() => pipe2(ends, flags)),
  });
}
