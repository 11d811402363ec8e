import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, chownSync, closeSync, mkdtempSync, openSync, readFileSync, rmSync } from "node:fs";
import { get } from "node:http";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { makeCgroups, removeCgroupTrees } from "./engines/cgroups.ts";
import { docker, podman, rootlessPodman } from "./engines/commands.ts";
import { confined } from "./engines/confine.ts";
import { needPrograms } from "./programs.ts";

const ENGINES = {
  docker: { command: docker, programs: { dockerd: "docker.io" } },
  podman: { command: podman, programs: { podman: "podman" } },
  "rootless-podman": { command: rootlessPodman, programs: { podman: "podman", newuidmap: "uidmap" } },
};
export type EngineKind = keyof typeof ENGINES;

const START_MS = 60_000;
/** That of a test runner with `ordinary` set. */
const ORDINARY_UID = 54_321;

export interface EngineOptions {
  /** A name under which the engine knows gVisor's runsc. Podman then runs every container with it. */
  runtime?: string;
  /** Who may use the socket besides root, and whom a rootless engine runs as. */
  uid?: number;
}

export interface TestEngine {
  socket: string;
  /** Every process of the engine and of its containers descends from this one. */
  pid: number;
  /** What makes a runner use it. With a rootless engine, the runner must be `ordinary`. */
  env: Record<string, string>;
  /** Ends the engine with all its containers, and removes its files. */
  stop(): Promise<void>;
}

function answers(socketPath: string): Promise<boolean> {
  return new Promise((resolve) => {
    get({ socketPath, path: "/_ping", agent: false }, (response) => resolve(response.resume().statusCode === 200)).on(
      "error",
      () => resolve(false),
    );
  });
}

/** Starts a private engine, which needs root. It sees the host's files, but for `/run`, `/var/lib` and `/opt`. */
export async function startEngine(kind: EngineKind, options: EngineOptions = {}): Promise<TestEngine> {
  const { runtime, uid = ORDINARY_UID } = options;
  if (process.getuid?.() !== 0) throw new Error(`a private ${kind} engine needs root`);
  needPrograms({ ...ENGINES[kind].programs, runc: "runc", ...(runtime && { runsc: "runsc" }) });
  const folder = mkdtempSync(join(tmpdir(), `sandplane-${kind}-`));
  chmodSync(folder, 0o711);
  const [socket, logPath] = [join(folder, "api.sock"), join(folder, "log")];
  const { argv, env } = ENGINES[kind].command({ folder, socket, uid, runtime });
  const cgroups = makeCgroups(basename(folder));
  const [program, ...args] = confined(cgroups, argv);
  const log = openSync(logPath, "w", 0o600);
  const child = spawn(program, args, {
    cwd: "/",
    env: { PATH: "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", TMPDIR: folder, ...env },
    stdio: ["ignore", log, log],
    detached: true,
  });
  closeSync(log);
  const exited = once(child, "exit");
  const stop = async (): Promise<void> => {
    child.kill("SIGKILL");
    await exited;
    await removeCgroupTrees(cgroups);
    rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
  };
  for (const deadline = performance.now() + START_MS; !(await answers(socket)); await sleep(25)) {
    if (child.exitCode === null && child.signalCode === null && performance.now() < deadline) continue;
    const said = readFileSync(logPath, "utf8").slice(-3000);
    await stop();
    throw new Error(`${kind} did not start:\n${said}`);
  }
  chownSync(socket, uid, uid);
  const settings = {
    SANDPLANE__RUNNER__BACKEND: kind === "docker" ? "docker" : "podman",
    SANDPLANE__ENGINE__SOCKET: socket,
    ...(runtime && { SANDPLANE__ENGINE__RUNTIME: runtime }),
  };
  return { socket, pid: child.pid as number, env: settings, stop };
}
