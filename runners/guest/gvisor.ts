import { setEffective } from "../linux/ids.ts";
import { libc } from "../linux/libc.ts";
import { openByWalking } from "../linux/open.ts";

/** Stands in for the system calls that gVisor lacks. Without the last two, file calls would run as root. */
export function adaptToGvisor(): void {
  openByWalking();
  Object.assign(libc, {
    setfsuid: (id: number) => setEffective("uid", id),
    setfsgid: (id: number) => setEffective("gid", id),
  });
}
