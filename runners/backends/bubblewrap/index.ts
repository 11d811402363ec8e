import { HOSTNAME } from "../../../protocol/guest.ts";
import { LAUNCH_FDS } from "../../../protocol/launcher.ts";
import type { OpenBackend } from "../backend.ts";
import { Namespaces } from "../namespaces/index.ts";
import { type Jail, mappedByLauncher } from "../namespaces/jail.ts";
import { GUEST_CAPABILITIES } from "../runtime.ts";

/** The guest drops these before it listens. */
const FOR_SETTING_UP = ["SETPCAP", "SYS_ADMIN", "SYS_RESOURCE"];
const CAPABILITIES = [...GUEST_CAPABILITIES, ...FOR_SETTING_UP];

const NAMESPACES = [
  ...["user", "ipc", "pid", "net", "uts", "cgroup"].map((namespace) => `--unshare-${namespace}`),
  ...["--info-fd", `${LAUNCH_FDS.info}`, "--userns-block-fd", `${LAUNCH_FDS.gate}`],
  ...["--as-pid-1", "--new-session", "--hostname", HOSTNAME, "--chdir", "/"],
  ...CAPABILITIES.flatMap((name) => ["--cap-add", `CAP_${name}`]),
];
const KERNEL_MOUNTS = ["--proc", "/proc", "--dev", "/dev"];

const BUBBLEWRAP: Jail = {
  isolation: "bubblewrap",
  program: "bwrap",
  install: "install your system's bubblewrap package (Linux only)",

  startGuest(program, ids, binds, command) {
    const mounts = [
      ...binds.flatMap(({ path, target, readOnly }) => [readOnly ? "--ro-bind" : "--bind", path, target]),
      ...[...KERNEL_MOUNTS, "--perms", "1777", "--tmpfs", "/dev/shm", "--remount-ro", "/dev"],
    ];
    return mappedByLauncher([program, ...NAMESPACES, ...mounts, "--", ...command], ids);
  },

  /** The entry gets an empty root with each path that it needs in a place of its own, so no link leads anywhere. */
  startEntry(program, { ids, command }) {
    const places = new Map<string, string>();
    const entry = command((path) => {
      const place = places.get(path) ?? `/from/${places.size}`;
      places.set(path, place);
      return place;
    }, false);
    const binds = [...places].flatMap((pair) => ["--bind", ...pair]);
    return mappedByLauncher([program, ...NAMESPACES, ...KERNEL_MOUNTS, ...binds, "--", ...entry], ids);
  },
};

export const openBubblewrap: OpenBackend = (context) => Namespaces.open(BUBBLEWRAP, context);
