import { check, libc } from "../linux/libc.ts";
import { boot } from "./boot.ts";
import { keepCapabilities } from "./user.ts";

const PR_CAPBSET_DROP = 24;
const LAST_CAPABILITY = 63;

/** What root needs to install packages and manage files and users. None of them reaches the guest or the mounts. */
const ROOT_CAPABILITIES = {
  chown: 0,
  dacOverride: 1,
  fowner: 3,
  fsetid: 4,
  kill: 5,
  setgid: 6,
  setuid: 7,
  bindService: 10,
  chroot: 18,
  setfcap: 31,
};

/** Leaves execs no way to a capability that their profile does not allow, and the guest only those that it needs. */
export function dropCapabilities(): void {
  const allowed = boot.allowRoot ? Object.values(ROOT_CAPABILITIES) : [];
  for (let cap = 0; cap <= LAST_CAPABILITY; cap++)
    if (!allowed.includes(cap)) libc.prctl(PR_CAPBSET_DROP, cap, 0, 0, 0);
  // Outside namespaces of its own, an ordinary user's guest has none to keep.
  if (boot.mode === "namespaces" || process.getuid?.() === 0) check(keepCapabilities(), "dropping capabilities");
}
