import { chownSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { shellQuote } from "../../../protocol/shell.ts";
import { bash } from "./confine.ts";

/** Where an engine keeps all its state, and how it is set up. */
export interface Site {
  folder: string;
  socket: string;
  /** Whom a rootless engine runs as. */
  uid: number;
  /** A name for gVisor, which is then one of the engine's runtimes. */
  runtime?: string | undefined;
}

export interface Command {
  argv: string[];
  env?: Record<string, string>;
}

const SUBORDINATE_IDS = "3000000:65536";
/** The ptrace platform needs no KVM, and the guest listens on a socket that the host can reach. */
const RUNSC_FLAGS = "--platform=ptrace --host-uds=create --network=none";

function write(folder: string, name: string, lines: string[], mode = 0o644): string {
  const path = join(folder, name);
  writeFileSync(path, `${lines.join("\n")}\n`, { mode });
  return path;
}

/** A script, because Podman's service passes no flags to a runtime. */
const runsc = (folder: string): string =>
  write(folder, "oci-runtime", ["#!/bin/sh", `exec /usr/bin/runsc ${RUNSC_FLAGS} "$@"`], 0o755);

export function docker({ folder, socket, runtime }: Site): Command {
  const settings = runtime ? { runtimes: { [runtime]: { path: runsc(folder) } } } : {};
  return {
    argv: [
      "dockerd",
      `--host=unix://${socket}`,
      `--config-file=${write(folder, "daemon.json", [JSON.stringify(settings)])}`,
      `--data-root=${folder}/data`,
      "--exec-opt=native.cgroupdriver=cgroupfs",
      "--log-level=error",
      "--iptables=false",
      "--ip6tables=false",
      "--bridge=none",
      "--ip-forward=false",
      "--ip-masq=false",
    ],
  };
}

export function podman({ folder, socket, runtime }: Site): Command {
  return {
    argv: ["podman", "system", "service", "--time=0", `unix://${socket}`],
    env: {
      CONTAINERS_CONF: write(folder, "containers.conf", [
        "[containers]",
        // Podman's own defaults are above the hard limits, which takes CAP_SYS_RESOURCE.
        'default_ulimits = ["nofile=1024:1024", "nproc=4096:4096"]',
        "[engine]",
        'cgroup_manager = "cgroupfs"',
        'events_logger = "none"',
        // Each exec's monitor lingers this many seconds, then runs a clean-up that would load later work.
        "exit_command_delay = 3600",
        // runc is Docker's runtime too. Debian's crun refuses a host that mounts both cgroup versions.
        `runtime = "${runtime ?? "runc"}"`,
        ...(runtime ? ["[engine.runtimes]", `${runtime} = [${JSON.stringify(runsc(folder))}]`] : []),
      ]),
      CONTAINERS_STORAGE_CONF: write(folder, "storage.conf", [
        "[storage]",
        'driver = "overlay"',
        `graphroot = ${JSON.stringify(join(folder, "data"))}`,
        'runroot = "/run/containers/storage"',
      ]),
    },
  };
}

/** Its user, with subordinate ids, exists only in the engine's own mount namespace. */
export function rootlessPodman(site: Site): Command {
  const { folder, uid } = site;
  const { argv, env } = podman(site);
  const etc = {
    passwd: [readFileSync("/etc/passwd", "utf8").trim(), `rootless:x:${uid}:${uid}::${folder}:/bin/sh`],
    subuid: [`rootless:${SUBORDINATE_IDS}`],
    subgid: [`rootless:${SUBORDINATE_IDS}`],
  };
  chownSync(folder, uid, uid);
  const script = [
    ...Object.entries(etc).map(
      ([name, lines]) => `mount --bind ${shellQuote(write(folder, name, lines))} /etc/${name}`,
    ),
    `install -d -m 700 -o ${uid} -g ${uid} /run/containers /run/user/${uid}`,
    `exec setpriv --reuid ${uid} --regid ${uid} --clear-groups "$@"`,
  ];
  return { argv: [...bash(script), ...argv], env: { ...env, HOME: folder, XDG_RUNTIME_DIR: `/run/user/${uid}` } };
}
