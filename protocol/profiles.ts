import type { Profile, PutProfile } from "./api/profiles.ts";

const DEFAULTS = {
  limits: { cpus: 1, memoryMb: 512, pids: 128, diskMb: 2048 },
  longestWaitMs: 120_000,
  network: "off",
  tier: "sandbox_edit",
  readOnlyRoot: true,
  readOnlyWorkspace: false,
  allowRoot: false,
} as const;

export function completeProfile(name: string, given: PutProfile, builtIn = false): Profile {
  const limits = { ...DEFAULTS.limits, ...given.limits };
  return { name, builtIn, ...DEFAULTS, locked: [], ...given, limits } as Profile;
}

const builtIn = (name: string, given: PutProfile): Profile => completeProfile(name, given, true);

export const PROFILES = {
  default: builtIn("default", {}),
  offline_readonly: builtIn("offline_readonly", {
    limits: { cpus: 0.5, memoryMb: 256, pids: 64 },
    longestWaitMs: 60_000,
    readOnlyWorkspace: true,
    locked: ["network", "readOnlyRoot"],
  }),
  network_basic: builtIn("network_basic", { network: "on" }),
  network_extended: builtIn("network_extended", {
    limits: { cpus: 2, memoryMb: 1024, pids: 256, diskMb: 4096 },
    longestWaitMs: 300_000,
    network: "on",
    readOnlyRoot: false,
  }),
  workstation: builtIn("workstation", {
    limits: { cpus: 2, memoryMb: 2048, pids: 512, diskMb: 10_240 },
    longestWaitMs: 3_600_000,
    network: "on",
    readOnlyRoot: false,
    allowRoot: true,
  }),
};

export const DEFAULT_IDLE_MS = 300_000;
export const DEFAULT_WAIT_MS = 30_000;
