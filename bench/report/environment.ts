import { spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { availableParallelism, cpus, release, totalmem, type } from "node:os";
import { join } from "node:path";
import type { Isolation } from "../../protocol/api/sandboxes.ts";
import { PROJECT_ROOT } from "../harness/service.ts";
import type { Peer } from "../peers/start.ts";

export interface Environment {
  date: string;
  machine: { cpu: string; cores: number; memoryGib: number; kernel: string; cgroups: string; user: string };
  versions: Record<string, string>;
}

function packageVersion(folder: string): string {
  return (JSON.parse(readFileSync(join(PROJECT_ROOT, folder, "package.json"), "utf8")) as { version: string }).version;
}

function outputOf(program: string, ...args: string[]): string {
  return spawnSync(program, args, { cwd: PROJECT_ROOT, encoding: "utf8" }).stdout?.trim() || "unknown";
}

function programVersion(program: string): string {
  return outputOf(program, "--version").match(/\d\S*/)?.[0] ?? "unknown";
}

export function describeEnvironment(backend: Isolation, peers: Peer[]): Environment {
  return {
    date: new Date().toISOString(),
    machine: {
      cpu: cpus()[0]?.model ?? "unknown",
      cores: availableParallelism(),
      memoryGib: Math.round(totalmem() / 2 ** 30),
      kernel: `${type()} ${release()}`,
      cgroups: existsSync("/sys/fs/cgroup/cgroup.controllers") ? "v2" : "v1",
      user: process.getuid?.() === 0 ? "root" : "an ordinary user",
    },
    versions: {
      Sandplane: `${packageVersion(".")} (${outputOf("git", "describe", "--always", "--dirty")})`,
      Node: process.versions.node,
      Bun: packageVersion("node_modules/bun"),
      Miniflare: packageVersion("node_modules/miniflare"),
      wrangler: packageVersion("node_modules/wrangler"),
      bubblewrap: programVersion("bwrap"),
      ...Object.fromEntries(peers.map(({ name, version }) => [name, version])),
      ...(peers.length > 0 && { runc: programVersion("runc") }),
      ...(backend === "gvisor" && { runsc: programVersion("runsc") }),
    },
  };
}
