import { existsSync, readFileSync, statfsSync } from "node:fs";
import { WORKSPACE } from "../../protocol/guest.ts";
import type { Handlers } from "../../protocol/peer.ts";
import type { GuestUsageMethods, Reading } from "../../protocol/usage.ts";
import { cgroupCpuMs } from "../linux/cpu-time.ts";
import { boot } from "./boot.ts";
import { brief } from "./container.ts";
import type { GuestContext } from "./context.ts";
import { measureUsage } from "./disk-usage.ts";
import { readProc, statOf, workload } from "./procs.ts";

/** On cgroup v1 and on v2. */
const CONTAINER_CPU = ["/sys/fs/cgroup/cpuacct/cpuacct.usage", "/sys/fs/cgroup/cpu.stat"];

/** gVisor gives only the total, with mapped files in it. */
const RESIDENT = brief?.gvisor ? /^VmRSS:\s+(\d+)/gm : /^Rss(?:Anon|Shmem):\s+(\d+)/gm;

function read(): Reading {
  const procs = workload();
  // A container's own counter also has children that nobody waited for.
  const counter = brief?.kernel.cpus && !brief.gvisor ? CONTAINER_CPU.find(existsSync) : undefined;
  const sizes = procs.flatMap(({ pid }) => [...readProc(pid, "status").matchAll(RESIDENT)]);
  return {
    cpuMs: counter
      ? cgroupCpuMs(readFileSync(counter, "latin1"))
      : procs.reduce((sum, { cpuMs }) => sum + cpuMs, statOf(process.pid)?.childCpuMs ?? 0),
    memoryBytes: sizes.reduce((sum, [, kb]) => sum + Number(kb) * 1024, 0),
    pids: procs.reduce((sum, { threads }) => sum + threads, 0),
  };
}

export function usageMethods(_context: GuestContext): Handlers<GuestUsageMethods> {
  let walk: Promise<number> | undefined;
  return {
    "usage.read": read,
    "usage.diskBytes": () => {
      if (!boot.measureDisk) {
        const { blocks, bfree, bsize } = statfsSync(WORKSPACE);
        return (blocks - bfree) * bsize;
      }
      walk ??= measureUsage().finally(() => {
        walk = undefined;
      });
      return walk;
    },
  };
}
