import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Reading } from "../../protocol/usage.ts";
import { cgroupCpuMs } from "../linux/cpu-time.ts";
import type { Slot } from "./slot.ts";

/** Anonymous and shared memory, on v1 and on v2. Cached files are left out, for the kernel takes those back. */
const HELD = { 1: /^total_(?:rss|shmem) (\d+)/gm, 2: /^(?:anon|shmem) (\d+)/gm };
const WEIGHTS = { 1: { file: "cpu.shares", usual: 1024, least: 2 }, 2: { file: "cpu.weight", usual: 100, least: 1 } };

type Files = Record<"cpu" | "memory" | "pids" | "weight", string>;

/** The kernel's own figures for a sandbox, which nothing inside it can change. */
export class CgroupCounters {
  readonly #version: 1 | 2;
  readonly #files: Files;
  #weight: number | undefined;

  private constructor(version: 1 | 2, files: Files) {
    this.#version = version;
    this.#files = files;
  }

  /** Undefined where the daemon made the slot no cgroups, or none that counts cpu time. */
  static of(slot: Slot): CgroupCounters | undefined {
    const folders = slot.readNote<{ cgroups?: string[] }>()?.cgroups ?? [];
    const find = (file: string): string | undefined => folders.map((folder) => join(folder, file)).find(existsSync);
    const version = find("cgroup.controllers") ? 2 : 1;
    const [cpu, weight] = [version === 2 ? "cpu.stat" : "cpuacct.usage", WEIGHTS[version].file].map(find);
    const [memory, pids] = ["work/memory.stat", "work/pids.current"].map(find);
    return cpu && memory && pids && weight ? new CgroupCounters(version, { cpu, memory, pids, weight }) : undefined;
  }

  read(): Reading {
    const text = (file: keyof Files): string => readFileSync(this.#files[file], "latin1");
    return {
      cpuMs: cgroupCpuMs(text("cpu")),
      memoryBytes: [...text("memory").matchAll(HELD[this.#version])].reduce((sum, [, n]) => sum + Number(n), 0),
      pids: Number(text("pids")),
    };
  }

  /** Gives it this part of the usual claim on cpus that are contended. */
  weigh(part: number): void {
    const { usual, least } = WEIGHTS[this.#version];
    const weight = Math.max(least, Math.round(usual * part));
    if (weight === this.#weight) return;
    try {
      writeFileSync(this.#files.weight, String(weight));
      this.#weight = weight;
    } catch (error) {
      // The run has just ended.
      if (!["ENOENT", "ENODEV"].includes((error as NodeJS.ErrnoException).code ?? "")) throw error;
    }
  }
}
