import { join } from "node:path";
import { ARTIFACTS, GUEST_PATHS, HOSTNAME, USER, WORKSPACE } from "../../../protocol/guest.ts";
import { BUN_IN_GUEST } from "../runtime.ts";

/** The guest keeps the first five, to run execs as another user. It drops the rest before it listens. */
const CAPABILITIES = ["CHOWN", "DAC_OVERRIDE", "KILL", "SETGID", "SETUID", "SETPCAP", "SYS_ADMIN", "SYS_RESOURCE"];

/** Host paths, as the launcher's children see them. */
export interface Layout {
  root: string;
  shared: string[];
  runtime: string;
  bun: string;
  slot: string;
  /** The folder that holds the writable ones. */
  files: string;
  cgroups: Array<[name: string, folder: string]>;
}

export function bubblewrapArguments(layout: Layout, command: string[]): string[] {
  return [
    ...["user", "ipc", "pid", "net", "uts", "cgroup"].map((namespace) => `--unshare-${namespace}`),
    ...["--info-fd", "3", "--userns-block-fd", "4"],
    ...["--as-pid-1", "--new-session", "--hostname", HOSTNAME, "--chdir", "/"],
    ...CAPABILITIES.flatMap((name) => ["--cap-add", `CAP_${name}`]),
    ...["--ro-bind", layout.root, "/"],
    ...layout.shared.flatMap((folder) => ["--ro-bind", folder, folder]),
    ...["--ro-bind", layout.runtime, GUEST_PATHS.runtime, "--ro-bind", layout.bun, BUN_IN_GUEST],
    ...["--proc", "/proc", "--dev", "/dev", "--perms", "1777", "--tmpfs", "/dev/shm", "--remount-ro", "/dev"],
    ...["--bind", join(layout.files, "workspace"), WORKSPACE],
    ...["--bind", join(layout.files, "home"), USER.home],
    ...["--bind", join(layout.files, "tmp"), "/tmp"],
    ...["--ro-bind", join(layout.slot, "artifacts"), ARTIFACTS],
    ...["--bind", join(layout.slot, "socket"), GUEST_PATHS.socket],
    ...layout.cgroups.flatMap(([name, folder]) => ["--bind", folder, `${GUEST_PATHS.cgroup}/${name}`]),
    ...["--", ...command],
  ];
}
