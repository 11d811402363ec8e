import type { SandboxLimits } from "./api/sandboxes.ts";

export interface Profile {
  limits: SandboxLimits;
  longestWaitMs: number;
  network: "off" | "on";
  readOnlyRoot: boolean;
  readOnlyWorkspace: boolean;
  allowRoot: boolean;
  locked: Array<"network" | "readOnlyRoot">;
}

const DEFAULT: Profile = {
  limits: { cpus: 1, memoryMb: 512, pids: 128, diskMb: 2048 },
  longestWaitMs: 120_000,
  ...{ network: "off", readOnlyRoot: true, readOnlyWorkspace: false, allowRoot: false, locked: [] },
};

export const PROFILES = {
  default: DEFAULT,
  offline_readonly: {
    ...DEFAULT,
    limits: { cpus: 0.5, memoryMb: 256, pids: 64, diskMb: 2048 },
    longestWaitMs: 60_000,
    readOnlyWorkspace: true,
    locked: ["network", "readOnlyRoot"],
  },
  network_basic: { ...DEFAULT, network: "on" },
  network_extended: {
    ...DEFAULT,
    limits: { cpus: 2, memoryMb: 1024, pids: 256, diskMb: 4096 },
    longestWaitMs: 300_000,
    ...{ network: "on", readOnlyRoot: false },
  },
  workstation: {
    ...DEFAULT,
    limits: { cpus: 2, memoryMb: 2048, pids: 512, diskMb: 10_240 },
    longestWaitMs: 3_600_000,
    ...{ network: "on", readOnlyRoot: false, allowRoot: true },
  },
} satisfies Record<string, Profile>;

export type ProfileName = keyof typeof PROFILES;

export const DEFAULT_IDLE_MS = 300_000;
export const DEFAULT_WAIT_MS = 30_000;
