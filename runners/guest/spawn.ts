import { existsSync, statSync } from "node:fs";
import { messageOf } from "../../protocol/errors.ts";
import { USER, WORKSPACE } from "../../protocol/guest.ts";
import type { ProcessSpec } from "../../protocol/link.ts";
import type { Tree } from "./tree.ts";

const SHELL = ["/bin/bash", "/usr/bin/bash"].find((path) => existsSync(path)) ?? "/bin/sh";

const BASE_ENV = {
  PATH: `${USER.home}/.local/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin`,
  HOME: USER.home,
  USER: USER.name,
  LOGNAME: USER.name,
  SHELL,
  LANG: "C.UTF-8",
};

/** The uid to change to, where the sandbox has more than one. */
export const EXEC_UID = process.getuid?.() === USER.id ? undefined : USER.id;

const CAUSES: Record<string, string> = {
  ENOENT: "no such program",
  EACCES: "permission denied",
  ENOEXEC: "not an executable format",
  EAGAIN: "the sandbox is at its limit of processes (limits.pids)",
  ENOMEM: "the sandbox is out of memory",
  E2BIG: "the arguments and variables are too long",
};

function explain(error: unknown, program: string | undefined, cwd: string): string {
  // The runtime reports a missing folder as a missing program.
  if (!existsSync(cwd) || !statSync(cwd).isDirectory()) return `cwd ${cwd} is not a folder`;
  return `${program}: ${CAUSES[(error as { code?: string }).code ?? ""] ?? messageOf(error)}`;
}

/** Starts an exec's first process as the sandbox's user, or throws an error that names the cause. */
export function spawnInTree(tree: Tree, spec: ProcessSpec, stdio: [number | "ignore", number, number]): Bun.Subprocess {
  const cmd = spec.argv ?? [SHELL, "-c", "--", spec.command ?? ""];
  const cwd = !spec.cwd ? WORKSPACE : spec.cwd.startsWith("/") ? spec.cwd : `${WORKSPACE}/${spec.cwd}`;
  try {
    return tree.spawn((placement) =>
      Bun.spawn({
        cmd,
        cwd,
        env: { ...BASE_ENV, ...spec.env },
        stdio,
        detached: true,
        ...(EXEC_UID !== undefined && { uid: EXEC_UID, gid: EXEC_UID }),
        ...placement,
      }),
    );
  } catch (error) {
    throw new Error(explain(error, cmd[0], cwd));
  }
}
