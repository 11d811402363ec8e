import { openSync, readFileSync, writeFileSync } from "node:fs";
import { check, cString, libc } from "../linux/libc.ts";
import { confinePaths } from "../linux/open.ts";
import { boot } from "./boot.ts";
import { dropCapabilities } from "./privileges.ts";
import { workloadPids } from "./procs.ts";
import { installSeccomp } from "./seccomp.ts";
import { SIGKILL, signalAll, stopAll } from "./tree.ts";

const PR_SET_DUMPABLE = 4;
const PR_SET_CHILD_SUBREAPER = 36;
const PR_SET_NO_NEW_PRIVS = 38;
const MNT_DETACH = 2;
const OOM_SCORE = "/proc/self/oom_score_adj";
const KEPT_SIGNALS = { child: 17, collector: 30 };

/** Takes a mount out of the sandbox's sight, where it can. The returned path still reaches it, for the guest alone. */
export function takeMount(path: string): string {
  if (boot.mode === "container") return path;
  const fd = openSync(path, "r");
  if (boot.mode === "namespaces") check(libc.umount2(cString(path), MNT_DETACH), `detaching ${path}`);
  return `/proc/self/fd/${fd}`;
}

/** Does on the host what being pid 1, and having a root of its own, do elsewhere. */
function standInForInit(root: string): void {
  check(libc.prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0), "adopting orphans");
  process.on("exit", () => signalAll(stopAll({ members: workloadPids }), SIGKILL));
  if (root) confinePaths(root);
}

/** Gives up all that was only needed to set up, and puts the guest out of its workload's reach. */
export function harden(): void {
  // Without a user namespace of its own, a process cannot make any other kind either.
  if (boot.mode === "namespaces") writeFileSync("/proc/sys/user/max_user_namespaces", "0");
  // A host short of memory should lose a sandbox before it loses the daemon. In a container, execs alone are marked.
  if (boot.mode !== "container") {
    const daemonScore = Number(readFileSync(OOM_SCORE, "latin1"));
    writeFileSync(OOM_SCORE, String(Math.min(1000, Math.max(0, daemonScore) + 500)));
  }
  check(libc.prctl(PR_SET_DUMPABLE, 0, 0, 0, 0), "hiding the guest's memory");
  // Pid 1 only gets the signals that it handles, and the runtime's handlers would exit or open a debugger.
  for (let signal = 1; signal < 32; signal++) {
    if (!Object.values(KEPT_SIGNALS).includes(signal)) libc.signal(signal, 0);
  }
  // A template may give its user sudo.
  if (boot.mode === "remote" && !boot.allowRoot)
    check(libc.prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "forbidding setuid");
  // First, because where setuid programs are allowed it takes CAP_SYS_ADMIN.
  if (boot.folders) standInForInit(boot.folders.root);
  else installSeccomp();
  dropCapabilities();
}
