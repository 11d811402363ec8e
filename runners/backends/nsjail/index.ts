import { getPriority } from "node:os";
import { LAUNCH_FDS } from "../../../protocol/launcher.ts";
import type { OpenBackend } from "../backend.ts";
import { Namespaces } from "../namespaces/index.ts";
import { findUtility, type Jail } from "../namespaces/jail.ts";

const OPTIONS = [
  ...["--mode", "o", "--quiet", "--keep_caps"],
  // By default it allows ten minutes, files of 1 MB and 32 descriptors.
  ...["--time_limit", "0", "--disable_rlimits"],
  // The entry makes this one. nsjail's read-only binds leave submounts writable, and it leaves folders in the host's /tmp.
  ...["--disable_clone_newns", "--disable_proc"],
];

/**
 * nsjail maps the ids itself, which takes these capabilities. It must not simply be root: the kernel charges what a
 * sandbox uses, such as inotify instances, to the user that made its namespace.
 */
function asOwner(owner: number): string[] {
  const capabilities = ["--inh-caps", "--ambient-caps"].map((set) => `${set}=-all,+setuid,+setgid`);
  return [findUtility("setpriv"), `--reuid=${owner}`, `--regid=${owner}`, "--clear-groups", ...capabilities, "--"];
}

const NSJAIL: Jail = {
  isolation: "nsjail",
  program: "nsjail",
  install: "build it from github.com/google/nsjail, and put it on the runner's PATH",

  startEntry(program, { ids: { owner, uids, gids }, trees, command }) {
    const handed = Array.from({ length: trees }, (_, index) => LAUNCH_FDS.firstTree + index);
    const argv = [
      ...(owner === undefined ? [] : asOwner(owner)),
      ...[program, ...OPTIONS, "--nice_level", `${getPriority()}`, "--user", uids.join(":"), "--group", gids.join(":")],
      ...[LAUNCH_FDS.info, LAUNCH_FDS.gate, ...handed].flatMap((fd) => ["--pass_fd", `${fd}`]),
      ...["--", ...command((path) => path, true)],
    ];
    return { argv };
  },
};

export const openNsjail: OpenBackend = (context) => Namespaces.open(NSJAIL, context);
