import { writeFileSync } from "node:fs";
import { join } from "node:path";

export interface Engine {
  name: string;
  /** Writes the engine's settings into `folder`, and says how to start it with all its state there. */
  configure(folder: string, socket: string): { argv: string[]; env?: Record<string, string> };
}

function writeSettings(folder: string, name: string, lines: string[]): string {
  const path = join(folder, name);
  writeFileSync(path, `${lines.join("\n")}\n`);
  return path;
}

const docker: Engine = {
  name: "Docker",
  configure: (folder, socket) => ({
    argv: [
      "dockerd",
      `--host=unix://${socket}`,
      `--config-file=${writeSettings(folder, "daemon.json", ["{}"])}`,
      `--data-root=${folder}/data`,
      "--exec-opt=native.cgroupdriver=cgroupfs",
      "--log-level=error",
      "--iptables=false",
      "--ip6tables=false",
      "--bridge=none",
      "--ip-forward=false",
      "--ip-masq=false",
    ],
  }),
};

const podman: Engine = {
  name: "Podman",
  configure: (folder, socket) => ({
    argv: ["podman", "system", "service", "--time=0", `unix://${socket}`],
    env: {
      CONTAINERS_CONF: writeSettings(folder, "containers.conf", [
        "[containers]",
        // Podman's own defaults are above the hard limits, which takes CAP_SYS_RESOURCE.
        'default_ulimits = ["nofile=1024:1024", "nproc=4096:4096"]',
        "[engine]",
        'cgroup_manager = "cgroupfs"',
        'events_logger = "none"',
        // Each exec's monitor lingers this many seconds, then runs a clean-up that would load a later row.
        "exit_command_delay = 3600",
        // Docker's runtime too. Debian's crun refuses a host that mounts both cgroup versions.
        'runtime = "runc"',
      ]),
      CONTAINERS_STORAGE_CONF: writeSettings(folder, "storage.conf", [
        "[storage]",
        'driver = "overlay"',
        `graphroot = ${JSON.stringify(join(folder, "data"))}`,
        'runroot = "/run/containers/storage"',
      ]),
    },
  }),
};

export const ENGINES: Engine[] = [docker, podman];
