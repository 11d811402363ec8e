import type { SandboxLimits } from "./api/sandboxes.ts";

export interface Profile {
  limits: SandboxLimits;
  longestWaitMs: number;
}

export const PROFILES = {
  default: { limits: { cpus: 1, memoryMb: 512, pids: 128, diskMb: 2048 }, longestWaitMs: 120_000 },
} as const satisfies Record<string, Profile>;

export const DEFAULT_IDLE_MS = 300_000;
export const DEFAULT_WAIT_MS = 30_000;
