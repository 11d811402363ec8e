import { readdirSync, readFileSync } from "node:fs";
import { descendantsOf } from "../linux/descendants.ts";
import { boot } from "./boot.ts";

export interface Proc {
  pid: number;
  parent: number;
  state: string;
  threads: number;
  /** Its own and that of the children that it has waited for. */
  cpuMs: number;
  childCpuMs: number;
}

/** Empty if the process has gone. */
export function readProc(pid: number, file: string): string {
  try {
    return readFileSync(`/proc/${pid}/${file}`, "latin1");
  } catch (error) {
    if (["ENOENT", "ESRCH", "EACCES"].includes((error as { code: string }).code)) return "";
    throw error;
  }
}

export function statOf(pid: number): Proc | undefined {
  const stat = readProc(pid, "stat");
  if (!stat) return undefined;
  // The name before the last parenthesis is the process's to choose, and may hold anything.
  const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
  const ticksMs = (at: number): number => (Number(fields[at]) + Number(fields[at + 1])) * 10;
  const childCpuMs = ticksMs(13);
  const [state = "", parent] = fields;
  return {
    pid,
    parent: Number(parent),
    state,
    threads: Number(fields[17]),
    cpuMs: ticksMs(11) + childCpuMs,
    childCpuMs,
  };
}

/** Every process of the sandbox but the guest. */
export function workloadPids(): number[] {
  if (boot.folders) return descendantsOf(process.pid);
  return readdirSync("/proc")
    .map(Number)
    .filter((pid) => pid > 1);
}

export function workload(): Proc[] {
  return workloadPids().flatMap((pid) => statOf(pid) ?? []);
}
