import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, rmSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { log } from "../harness/log.ts";

/** The Debian package of each program that the peers need. */
const PACKAGES: Record<string, string> = { dockerd: "docker.io", podman: "podman", runc: "runc" };

/** Debian's packages ask this script before they start a service. */
const POLICY = "/usr/sbin/policy-rc.d";
const POLICY_FORBIDS = 101;

export function findProgram(name: string): string | undefined {
  return (process.env.PATH ?? "")
    .split(delimiter)
    .map((folder) => join(folder, name))
    .find((path) => existsSync(path));
}

function aptGet(...args: string[]): void {
  execFileSync("apt-get", ["-qq", "-o", "DPkg::Lock::Timeout=120", ...args], {
    env: { ...process.env, DEBIAN_FRONTEND: "noninteractive" },
    stdio: ["ignore", process.stderr, process.stderr],
  });
}

/** Makes sure that the engines can run here, or says what is missing. */
export function installPeers(): void {
  const missing = Object.entries(PACKAGES).flatMap(([program, name]) => (findProgram(program) ? [] : name));
  const advice = missing.length > 0 ? ` Install the packages ${missing.join(", ")}.` : "";
  if (process.getuid?.() !== 0) {
    throw new Error(`The Docker and Podman engines need root.${advice} Run as root, or pass --no-peers.`);
  }
  if (missing.length === 0) return;

  const hasPolicy = existsSync(POLICY);
  const wouldStart = hasPolicy && spawnSync(POLICY, ["docker", "start"]).status !== POLICY_FORBIDS;
  if (wouldStart || !findProgram("apt-get")) throw new Error(`An engine is missing.${advice} Or pass --no-peers.`);

  log(`Installing ${missing.join(", ")}, without starting their services`);
  if (!hasPolicy) writeFileSync(POLICY, `#!/bin/sh\nexit ${POLICY_FORBIDS}\n`, { mode: 0o755 });
  try {
    aptGet("update");
    aptGet("install", "--yes", "--no-install-recommends", "--no-remove", ...missing);
  } finally {
    if (!hasPolicy) rmSync(POLICY);
  }
}
