import type { SandboxLimits } from "../../../protocol/api/sandboxes.ts";
import type { Brief } from "../../linux/brief.ts";

const MiB = 2 ** 20;
const CPU_PERIOD_US = 100_000;

/** What a container may use on top of its workload's limits. gVisor's own kernel counts too, and dies at a limit. */
const ALLOWANCE = {
  native: { memoryMb: 64, pids: 16, hostPidsEach: 1 },
  gvisor: { memoryMb: 512, pids: 2048, hostPidsEach: 32 },
};

export interface Resources {
  CpuPeriod?: number;
  CpuQuota?: number;
  Memory?: number;
  MemorySwap?: number;
  PidsLimit?: number;
}

/** Only those that are `applied`, because an engine may refuse a limit that it cannot keep. */
export function resourcesOf(limits: SandboxLimits, applied: Brief["kernel"], gvisor: boolean): Resources {
  const allowance = ALLOWANCE[gvisor ? "gvisor" : "native"];
  const bytes = (limits.memoryMb + allowance.memoryMb) * MiB;
  return {
    ...(applied.cpus && { CpuPeriod: CPU_PERIOD_US, CpuQuota: Math.round(limits.cpus * CPU_PERIOD_US) }),
    // The second is memory and swap together.
    ...(applied.memoryMb && { Memory: bytes, MemorySwap: bytes }),
    ...(applied.pids && { PidsLimit: limits.pids * allowance.hostPidsEach + allowance.pids }),
  };
}

/** Podman 4 can change limits only by an API of its own, which takes them as the OCI runtime does. */
export function asOci({ CpuPeriod, CpuQuota, Memory, MemorySwap, PidsLimit }: Resources): object {
  return {
    cpu: CpuQuota && { period: CpuPeriod, quota: CpuQuota },
    memory: Memory && { limit: Memory, swap: MemorySwap },
    pids: PidsLimit && { limit: PidsLimit },
  };
}

/** Files there are memory, so a writer must meet a full disk while there is still room to run `rm`. */
export function tmpMb({ memoryMb, diskMb }: SandboxLimits): number {
  return Math.min(Math.floor(memoryMb / 2), diskMb);
}
