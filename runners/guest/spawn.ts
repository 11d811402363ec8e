import { closeSync, constants, existsSync, openSync, readSync } from "node:fs";
import { messageOf } from "../../protocol/errors.ts";
import { SLOT_VARIABLE, SYSTEM_PATH, USER, WORKSPACE } from "../../protocol/guest.ts";
import type { ProcessSpec } from "../../protocol/link.ts";
import { libc } from "../linux/libc.ts";
import { openFolder } from "../linux/open.ts";
import { boot, placed } from "./boot.ts";
import type { Tree } from "./tree.ts";
import { asUser, EXEC_UID } from "./user.ts";

const SHELL = ["/bin/bash", "/usr/bin/bash"].find((path) => existsSync(path)) ?? "/bin/sh";

const HOST_ENV = boot.mode === "host" && { TMPDIR: placed("/tmp"), [SLOT_VARIABLE]: process.env[SLOT_VARIABLE] };

function envOf(name: string, HOME: string, PATH: string): Record<string, string | undefined> & { PATH: string } {
  return { PATH, HOME, USER: name, LOGNAME: name, SHELL, LANG: "C.UTF-8", ...HOST_ENV };
}

const USER_ENV = envOf(USER.name, placed(USER.home), `${placed(USER.home)}/.local/bin:${SYSTEM_PATH}`);
const ROOT_ENV = envOf("root", "/root", SYSTEM_PATH);

const CAUSES: Record<string, string> = {
  ENOENT: "no such program",
  EACCES: "permission denied",
  ENOEXEC: "not an executable format",
  EAGAIN: "the sandbox is at its limit of processes (limits.pids)",
  ENOMEM: "the sandbox is out of memory",
  E2BIG: "the arguments and variables are too long",
};

const TERMINAL_ENV = { TERM: "xterm-256color" };

export type Stdio = [number | "ignore", number, number, ...Bun.BunFile[]];

const under = (folder: string, path: string): string => (path.startsWith("/") ? path : `${folder}/${path}`);
const codeOf = (error: unknown): string => (error as { code?: string }).code ?? "";

/** A relative folder on the PATH stays relative, so that it is the child that resolves it. */
function findProgram(name: string, path: string, cwd: string): string {
  if (name.includes("/")) return name;
  const candidates = path.split(":").map((folder) => `${folder || "."}/${name}`);
  const found = candidates.find((file) => Bun.which(under(cwd, file)));
  if (!found) throw new Error(CAUSES.ENOENT);
  return found;
}

/** The test that shells use, before they run a file that has no shebang. */
function isScript(file: string): boolean {
  const start = Buffer.alloc(80);
  const fd = openSync(file, constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOCTTY);
  try {
    return !start.subarray(0, readSync(fd, start)).includes(0);
  } finally {
    closeSync(fd);
  }
}

/** Starts an exec's first process as the sandbox's user and as `execvp` would, or throws an error that names the cause. */
export function spawnInTree(tree: Tree, spec: ProcessSpec, stdio: Stdio): Bun.Subprocess {
  const [name = "", ...args] = spec.argv ?? [SHELL, "-c", "--", spec.command ?? ""];
  if (spec.asRoot && !boot.allowRoot) throw new Error("this sandbox does not allow root");
  const env = { ...(spec.asRoot ? ROOT_ENV : USER_ENV), ...(spec.pty && TERMINAL_ENV), ...spec.env };
  // The child changes folder while it still has the guest's descriptors, so it never gets a path that others chose.
  const path = spec.cwd && under(WORKSPACE, spec.cwd);
  const folder = path ? asUser(() => openFolder(`${path}/.`, `cwd ${path}`), spec.asRoot) : undefined;
  const cwd = folder === undefined ? placed(WORKSPACE) : `/proc/self/fd/${folder}`;
  const start = (cmd: string[], argv0: string): Bun.Subprocess =>
    tree.spawn((placement) =>
      Bun.spawn({
        cmd,
        argv0,
        cwd,
        env,
        stdio,
        detached: true,
        ...(EXEC_UID !== undefined && !spec.asRoot && { uid: EXEC_UID, gid: EXEC_UID }),
        ...placement,
      }),
    );
  try {
    const program = findProgram(name, env.PATH, cwd);
    try {
      return start([program, ...args], name);
    } catch (error) {
      if (codeOf(error) !== "ENOEXEC" || !isScript(under(cwd, program))) throw error;
      return start([SHELL, "--", program, ...args], SHELL);
    }
  } catch (error) {
    throw new Error(`${name}: ${CAUSES[codeOf(error)] ?? messageOf(error)}`);
  } finally {
    if (folder !== undefined) libc.close(folder);
  }
}
