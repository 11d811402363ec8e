import { join } from "node:path";
import { shellQuote } from "../../../protocol/shell.ts";
import type { Hierarchy } from "./cgroups.ts";

/** The engines write to fixed paths under these whatever their flags say, and look there for the host's containerd. */
const HIDDEN_FOLDERS = ["/run", "/dev/shm", "/var/lib", "/etc/docker", "/etc/cni", "/opt"];

/** Mounted afresh in a cgroup namespace, a hierarchy shows that namespace's cgroup as its root. */
function remount({ type, mountPoint, controllers }: Hierarchy): string[] {
  const options = ["rw", ...controllers].join(",");
  return [
    `umount --lazy ${shellQuote(mountPoint)}`,
    `mount -t ${type} -o ${shellQuote(options)} ${type} ${shellQuote(mountPoint)}`,
  ];
}

export function bash(lines: string[]): [string, ...string[]] {
  return ["bash", "-ec", lines.join("\n"), "bash"];
}

/**
 * Wraps an engine's command in its own mount, cgroup, network and pid namespaces. The pid namespace keeps the engine's
 * daemonised helpers among its descendants, and killing the wrapper, or its parent, ends them all, with their mounts.
 */
export function confined(cgroups: Hierarchy[], argv: string[]): [string, ...string[]] {
  const namespaces = "--mount --propagation private --cgroup --net --pid --mount-proc";
  const outside = [
    ...cgroups.map(({ folder }) => `echo $$ > ${shellQuote(join(folder, "cgroup.procs"))}`),
    `exec setpriv --pdeathsig KILL unshare ${namespaces} --fork --kill-child "$@"`,
  ];
  const inside = [
    ...cgroups.flatMap(remount),
    ...HIDDEN_FOLDERS.map((folder) => `[ ! -d ${folder} ] || mount -t tmpfs -o mode=755 tmpfs ${folder}`),
    "chmod 1777 /dev/shm",
    // bash stays as pid 1 to reap orphans.
    '"$@" & wait $!',
  ];
  return [...bash(outside), ...bash(inside), ...argv];
}
