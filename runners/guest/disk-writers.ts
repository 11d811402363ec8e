import { closeSync, constants, fstatSync, openSync, readdirSync, writeSync } from "node:fs";
import { brief } from "./container.ts";
import { readProc, workload } from "./procs.ts";
import { SIGKILL, signalAll } from "./tree.ts";
import { asUser } from "./user.ts";

const SIGXFSZ = 25;
/** Less than this is a log line or a shell's history. */
const NOTABLE_BYTES = 64 * 1024;
const LAST_WORDS = "sandplane: killed for writing to a full disk (limits.diskMb)\n";

interface Written {
  /** To anything, pipes included. */
  calls: number;
  /** Metadata included, so that `rm` has some too. */
  pages: number;
}

interface Activity {
  own: Written;
  /** With that of the children that it has waited for. */
  family: Written;
  cpuMs: number;
}

/** What each process has done so far, by pid. */
export type Sample = Map<number, Activity>;

const NOTHING: Written = { calls: 0, pages: 0 };

function written(pid: number, files: string[]): Written {
  const text = files.map((file) => readProc(pid, file)).join("");
  const sum = (field: RegExp): number => [...text.matchAll(field)].reduce((total, [, n]) => total + Number(n), 0);
  const calls = sum(/^wchar: (\d+)/gm);
  // gVisor counts no pages.
  return { calls, pages: brief?.gvisor ? calls : sum(/^write_bytes: (\d+)/gm) };
}

function threadsOf(pid: number): string[] {
  try {
    return readdirSync(`/proc/${pid}/task`);
  } catch {
    // It has ended.
    return [];
  }
}

export function sample(): Sample {
  const activityOf = (pid: number, threads: number, cpuMs: number): Activity => {
    const files = (threads > 1 ? threadsOf(pid) : [pid]).map((id) => `task/${id}/io`);
    return { own: written(pid, files), family: written(pid, ["io"]), cpuMs };
  };
  return asUser(() => new Map(workload().map(({ pid, threads, cpuMs }) => [pid, activityOf(pid, threads, cpuMs)])));
}

/** How much file data each process wrote between two samples. */
export function bytesWritten(from: Sample, to: Sample, by: "own" | "family"): Array<[pid: number, bytes: number]> {
  return [...to].map(([pid, { [by]: now }]) => {
    const before = from.get(pid)?.[by] ?? NOTHING;
    return [pid, Math.max(0, Math.min(now.calls - before.calls, now.pages - before.pages))];
  });
}

export function heavyWriters(from: Sample, to: Sample, by: "own" | "family"): number[] {
  const all = bytesWritten(from, to, by);
  const least = all.reduce((most, [, bytes]) => Math.max(most, bytes / 4), NOTABLE_BYTES);
  return all.filter(([, bytes]) => bytes >= least).map(([pid]) => pid);
}

export function busyBetween(from: Sample, to: Sample): number[] {
  return [...to].filter(([pid, { cpuMs }]) => cpuMs > (from.get(pid)?.cpuMs ?? 0)).map(([pid]) => pid);
}

function tellWhy(pid: number): void {
  let stderr: number | undefined;
  try {
    stderr = openSync(`/proc/${pid}/fd/2`, constants.O_WRONLY | constants.O_NONBLOCK | constants.O_NOCTTY);
    if (!fstatSync(stderr).isFile()) writeSync(stderr, LAST_WORDS);
  } catch {
    // It has no stderr, or nobody reads it.
  } finally {
    if (stderr !== undefined) closeSync(stderr);
  }
}

/** Python and Node ignore SIGXFSZ, so those that do, or that were `warned` by it, are told in words and killed. */
export function endWriter(pid: number, warned: boolean): void {
  const ignored = BigInt(`0x${/^SigIgn:\s(\w+)/m.exec(readProc(pid, "status"))?.[1] ?? 0}`);
  const kill = warned || ((ignored >> BigInt(SIGXFSZ - 1)) & 1n) === 1n;
  if (kill) asUser(() => tellWhy(pid));
  signalAll([pid], kill ? SIGKILL : SIGXFSZ);
}
