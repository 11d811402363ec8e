import { existsSync, realpathSync } from "node:fs";
import { delimiter, join } from "node:path";
import type { Isolation } from "../../../protocol/api/sandboxes.ts";
import type { Launch } from "../../../protocol/launcher.ts";
import type { Ids } from "./ids.ts";
import type { Bind } from "./layout.ts";

export type Start = Pick<Launch, "argv" | "owner" | "maps">;

/** Says where the entry will find a path that the launcher's children see. */
export type Reach = (path: string) => string;

export interface Entry {
  ids: Ids;
  /** How many trees it is handed. */
  trees: number;
  command(reach: Reach, bare: boolean): string[];
}

/** A program that makes a sandbox's namespaces. All else is the same whichever it is. */
export interface Jail {
  isolation: Isolation;
  program: string;
  /** What to do if the program is missing. */
  install: string;
  /** Starts the guest with no entry, which is faster, on a read-only root. The first bind is that root. */
  startGuest?(program: string, ids: Ids, binds: Bind[], command: string[]): Start;
  /** Starts the entry as pid 1, with every capability of a new user namespace. */
  startEntry(program: string, entry: Entry): Start;
}

const NAMESPACE_ADVICE =
  "This host forbids user namespaces. Set the sysctls user.max_user_namespaces above 0, " +
  "kernel.unprivileged_userns_clone=1 and kernel.apparmor_restrict_unprivileged_userns=0, where they exist. " +
  "In a container, add --security-opt seccomp=unconfined --security-opt systempaths=unconfined.";

/** Puts the cause and the fix on the first line. */
export function explain(error: Error, program: string): Error {
  const said = error.message.replaceAll("\n", " ");
  if (/^cannot mount (?!\/proc:)|since it was checked|idmapped/.test(said)) return error;
  if (/namespace|uid.map|RTM_NEWADDR|mount \/?proc|CLONE_NEW/i.test(said))
    return new Error(`${NAMESPACE_ADVICE} (${said})`);
  if (!/EACCES.*posix_spawn|failed to execute/.test(said)) return error;
  return new Error(`no permission to run ${program}: let every user read and execute it (${said})`);
}

export function findProgram(name: string, install: string): string {
  const candidates = (process.env.PATH ?? "").split(delimiter).map((folder) => join(folder, name));
  const found = candidates.find((path) => path.startsWith("/") && existsSync(path));
  if (!found) throw new Error(`${name} is not installed: ${install}`);
  return realpathSync(found);
}

export const findUtility = (name: string): string => findProgram(name, "install your system's util-linux package");

/** For a program that runs as the sandbox's first id, and waits for the launcher to map the rest. */
export function mappedByLauncher(argv: string[], { owner, uids, gids }: Ids): Start {
  return { argv, owner, maps: { uid: uids.join(" "), gid: gids.join(" ") } };
}

/**
 * The way in where root is allowed. Setuid programs cannot work under bubblewrap, which always sets no_new_privs, and
 * `sudo` cannot set its groups under nsjail, unless the host's root owns the namespace.
 */
export function startWithRoot({ ids, command }: Entry): Start {
  const options = ["user", "ipc", "pid", "net", "uts", "cgroup", "fork", "keep-caps"].map((name) => `--${name}`);
  return mappedByLauncher([findUtility("unshare"), ...options, "--", ...command((path) => path, true)], ids);
}
