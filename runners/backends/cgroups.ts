import {
  accessSync,
  chmodSync,
  chownSync,
  constants,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmdirSync,
  writeFileSync,
} from "node:fs";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { SandboxLimits } from "../../protocol/api/sandboxes.ts";
import { sleep } from "../../protocol/async.ts";
import type { Launch } from "../../protocol/launcher.ts";
import { type CgroupRoots, CONTROLLERS, type Controller, handDown, V2_CONTROLLERS } from "./cgroup-roots.ts";

const MiB = 1024 * 1024;
const CPU_PERIOD_US = 100_000;
/** What the guest may use on top of its workload's limits. */
const GUEST_ALLOWANCE = { memoryMb: 256, pids: 64 };

let accounting: string[] | undefined;

/** The daemon's own cgroup for counting cpu time, where v1 has that mounted apart from `cpu`, and it can be used. */
function accountingRoots({ version, folders }: CgroupRoots): string[] {
  if (version === 2 || existsSync(join(folders.cpu, "cpuacct.usage"))) return [];
  try {
    const own = /^\d+:cpuacct:(.*)$/m.exec(readFileSync("/proc/self/cgroup", "utf8"))?.[1] ?? "";
    const root = join("/sys/fs/cgroup/cpuacct", own);
    for (const path of [root, join(root, "tasks")]) accessSync(path, constants.W_OK);
    return readFileSync(join(root, "cgroup.procs"), "utf8").split("\n").includes(String(process.pid)) ? [root] : [];
  } catch {
    // The guest measures cpu time instead.
    return [];
  }
}

/**
 * One sandbox's cgroups. The outer one holds the guest and the cpu limit. Inside it, `work` holds the memory and pids
 * limits, so a workload that reaches them cannot take the guest down. The guest makes a cgroup per exec under `work`.
 */
export class SandboxCgroups {
  readonly #roots: CgroupRoots;
  readonly #name: string;
  readonly #accounting: string[];

  constructor(roots: CgroupRoots, name: string) {
    this.#roots = roots;
    this.#name = name;
    accounting ??= accountingRoots(roots);
    this.#accounting = accounting;
  }

  get folders(): string[] {
    return [...this.#limiting, ...this.#accounting.map((root) => join(root, this.#name))];
  }

  get #limiting(): string[] {
    return [...new Set(CONTROLLERS.map((controller) => this.#outer(controller)))];
  }

  /** What the guest must see, by the name that it looks for. */
  get mounts(): Array<[name: string, folder: string]> {
    return (this.#roots.version === 1 ? CONTROLLERS : (["memory"] as const)).map((name) => [name, this.#outer(name)]);
  }

  get entry(): Launch["cgroup"] {
    if (this.#roots.version === 2) return this.#outer("memory");
    return [...CONTROLLERS.map((controller) => this.#roots.folders[controller]), ...this.#accounting].map((root) => ({
      tasks: join(root, this.#name, "tasks"),
      home: join(root, "tasks"),
    }));
  }

  /** The owner can add and join cgroups, while the files that set limits stay the daemon's. */
  create(owner: number | undefined): void {
    const members = this.#roots.version === 1 ? "tasks" : "cgroup.procs";
    for (const root of this.#accounting) mkdirSync(join(root, this.#name));
    for (const outer of this.#limiting) {
      const work = join(outer, "work");
      for (const path of [outer, work]) {
        mkdirSync(path);
        // The daemon's umask must not lock the guest out.
        chmodSync(path, 0o755);
      }
      if (owner === undefined) continue;
      for (const path of [work, join(work, members), join(outer, members)]) chownSync(path, owner, owner);
    }
    const freezer = this.#roots.version === 1 ? "freezer.state" : "cgroup.freeze";
    if (owner !== undefined) chownSync(join(this.#outer("freezer"), "work", freezer), owner, owner);
  }

  /** In v2 the guest starts in the outer cgroup, to make that the root of its namespace, and must then leave it. */
  async settle(pids: number[]): Promise<void> {
    if (this.#roots.version === 1) return;
    const outer = this.#outer("memory");
    mkdirSync(join(outer, "guest"));
    await Promise.all(pids.map((pid) => writeFile(join(outer, "guest", "cgroup.procs"), String(pid))));
    handDown(outer, V2_CONTROLLERS);
    handDown(join(outer, "work"), ["memory", "pids"]);
  }

  setLimits({ cpus, memoryMb, pids }: SandboxLimits, first: boolean): void {
    this.#limitCpu(Math.round(cpus * CPU_PERIOD_US));
    this.#write("pids", "pids.max", pids + GUEST_ALLOWANCE.pids);
    this.#write("pids", "work/pids.max", pids);
    this.#limitMemory(".", (memoryMb + GUEST_ALLOWANCE.memoryMb) * MiB, first);
    this.#limitMemory("work", memoryMb * MiB, first);
  }

  #limitCpu(quota: number): void {
    if (this.#roots.version === 2) {
      this.#write("cpu", "cpu.max", `${quota} ${CPU_PERIOD_US}`);
      return;
    }
    try {
      this.#write("cpu", "cpu.cfs_quota_us", quota);
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "EINVAL") throw error;
      // v1 refuses a quota above that of an enclosing cgroup. That lower one then holds the sandbox.
      this.#write("cpu", "cpu.cfs_quota_us", -1);
    }
  }

  /** Swap counts too, or a hog would never reach its limit. */
  #limitMemory(group: string, bytes: number, first: boolean): void {
    const v1 = this.#roots.version === 1;
    const swap = join(group, v1 ? "memory.memsw.limit_in_bytes" : "memory.swap.max");
    const countsSwap = existsSync(join(this.#outer("memory"), swap));
    // In v1 the limit on memory can never be above that on memory plus swap.
    if (countsSwap && v1 && !first) this.#write("memory", swap, -1);
    this.#write("memory", join(group, v1 ? "memory.limit_in_bytes" : "memory.max"), bytes);
    if (countsSwap) this.#write("memory", swap, v1 ? bytes : 0);
  }

  #outer(controller: Controller): string {
    return join(this.#roots.folders[controller], this.#name);
  }

  #write(controller: Controller, file: string, value: number | string): void {
    writeFileSync(join(this.#outer(controller), file), String(value));
  }
}

/** A process frozen by v1 cannot even die. */
export function thawCgroups(folders: string[]): void {
  for (const state of folders.map((folder) => join(folder, "work", "freezer.state"))) {
    if (existsSync(state)) writeFileSync(state, "THAWED");
  }
}

function removeTree(folder: string): void {
  for (const entry of readdirSync(folder, { withFileTypes: true })) {
    if (entry.isDirectory()) removeTree(join(folder, entry.name));
  }
  rmdirSync(folder);
}

/** A cgroup stays busy for a moment after its last process has ended. */
export async function removeCgroups(folders: string[]): Promise<void> {
  for (const folder of folders) {
    for (let attempt = 0; existsSync(folder); attempt++) {
      try {
        removeTree(folder);
      } catch (error) {
        if (attempt === 100) throw error;
        await sleep(1 + attempt);
      }
    }
  }
}
