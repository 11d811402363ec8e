import { existsSync, readFileSync, statfsSync } from "node:fs";
import type { SandboxLimits } from "../../protocol/api/sandboxes.ts";
import { sleep } from "../../protocol/async.ts";
import { boot } from "./boot.ts";
import { brief } from "./container.ts";
import { type Proc, readProc, statOf, workload } from "./procs.ts";
import { SIGCONT, SIGKILL, signalAll, stopParentsFirst } from "./tree.ts";
import { asUser } from "./user.ts";

/** Where the kernel keeps every limit, the watchdog only keeps the workload out of the guest's allowance. */
const TICK_MS = brief && Object.values(brief.kernel).every(Boolean) ? 200 : 50;
const IN_MEMORY = {
  host: [],
  remote: ["/dev/shm"].filter(existsSync),
  namespaces: ["/dev/shm"],
  container: ["/dev/shm", "/tmp"],
}[boot.mode];
const GUEST_KB = 16 * 1024;
const LONGEST_PAUSE_MS = 1000;
/** The resource limit on processes refuses forks first. The watchdog is for a workload that raised it. */
const PIDS_SLACK = 16;

function kilobytes(pid: number, file: string, fields: RegExp): number {
  return [...readProc(pid, file).matchAll(fields)].reduce((sum, [, size]) => sum + Number(size), 0);
}

/** gVisor gives only the total, with mapped files in it. */
const RESIDENT = brief?.gvisor ? /^VmRSS:\s+(\d+)/gm : /^Rss(?:Anon|Shmem):\s+(\d+)/gm;
const resident = (pid: number): number => kilobytes(pid, "status", RESIDENT);
/** Slower to read, but counts pages shared after a fork once. */
const proportional = (pid: number): number =>
  asUser(() => kilobytes(pid, "smaps_rollup", /^Pss_(?:Anon|Shmem):\s+(\d+)/gm)) || resident(pid);

/** Files in a tmpfs are memory too, and show in no process's size unless it maps them. */
function unmappedSharedKb(procs: Proc[]): number {
  const usedKb = IN_MEMORY.map((path) => statfsSync(path)).reduce(
    (sum, { blocks, bfree, bsize }) => sum + ((blocks - bfree) * bsize) / 1024,
    0,
  );
  if (usedKb === 0) return 0;
  const mapping = procs.filter(({ pid }) => kilobytes(pid, "status", /^RssShmem:\s+(\d+)/gm) > 0);
  const mappedKb = (pid: number): number => asUser(() => kilobytes(pid, "smaps_rollup", /^Pss_Shmem:\s+(\d+)/gm));
  return Math.max(0, usedKb - mapping.reduce((sum, { pid }) => sum + mappedKb(pid), 0));
}

/** gVisor cannot say which pages its processes share, but it knows what the whole sandbox holds. */
function mayExceed(limitKb: number): boolean {
  if (!brief?.gvisor) return true;
  return Number(/^AnonPages:\s+(\d+)/m.exec(readFileSync("/proc/meminfo", "latin1"))?.[1]) > limitKb + GUEST_KB;
}

/** Keeps limits by measuring, where the guest has no cgroups. It runs only while the sandbox has processes. */
export class Watchdog {
  limits: SandboxLimits | undefined;
  readonly #onStarved: (pid: number) => void;
  #running: Promise<void> | undefined;
  #suspended = false;

  constructor(onStarved: (pid: number) => void) {
    this.#onStarved = onStarved;
  }

  start(): void {
    // A failure here ends the guest, and with it the sandbox, rather than leave it without limits.
    this.#suspended = false;
    this.#running ??= this.#run();
  }

  /** Until the next start it neither stops nor continues anything. */
  async suspend(): Promise<void> {
    this.#suspended = true;
    await this.#running;
  }

  async #run(): Promise<void> {
    const cpuMs = (procs: Proc[]): number =>
      procs.reduce((sum, proc) => sum + proc.cpuMs, statOf(process.pid)?.childCpuMs ?? 0);
    let last = { at: performance.now(), cpuMs: cpuMs([]) };
    let debtMs = 0;
    for (;;) {
      await sleep(TICK_MS);
      const procs = workload();
      if (procs.length === 0 || !this.limits || this.#suspended) break;
      const limitKb = this.limits.memoryMb * 1024;
      if (mayExceed(limitKb)) this.#keepMemory(procs, limitKb - unmappedSharedKb(procs));
      this.#keepPids(procs, this.limits.pids + PIDS_SLACK);
      const now = { at: performance.now(), cpuMs: cpuMs(procs) };
      debtMs = Math.max(-TICK_MS, debtMs + Math.max(0, now.cpuMs - last.cpuMs) - (now.at - last.at) * this.limits.cpus);
      last = now;
      // Clock ticks are coarse, so a small debt may be an artefact of rounding.
      if (debtMs > TICK_MS && !brief?.kernel.cpus) await this.#pause(procs, debtMs / this.limits.cpus);
    }
    this.#running = undefined;
  }

  #keepMemory(procs: Proc[], limitKb: number): void {
    if (procs.reduce((sum, { pid }) => sum + resident(pid), 0) <= limitKb) return;
    const sizes = procs.map(({ pid }) => ({ pid, kb: proportional(pid) })).sort((a, b) => a.kb - b.kb);
    let total = 0;
    for (const { pid, kb } of sizes) {
      total += kb;
      if (total <= limitKb) continue;
      this.#onStarved(pid);
      signalAll([pid], SIGKILL);
    }
  }

  #keepPids(procs: Proc[], limit: number): void {
    let total = 0;
    for (const { pid, threads } of procs) {
      total += threads;
      if (total > limit) signalAll([pid], SIGKILL);
    }
  }

  async #pause(procs: Proc[], ms: number): Promise<void> {
    // What the workload stopped itself must stay stopped.
    const pids = procs.filter(({ state }) => !"Tt".includes(state)).map(({ pid }) => pid);
    stopParentsFirst(pids);
    await sleep(Math.min(ms, LONGEST_PAUSE_MS));
    signalAll(pids.reverse(), SIGCONT);
  }
}
