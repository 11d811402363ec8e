import { readdirSync, readFileSync, writeFileSync } from "node:fs";

export interface HostProcess {
  pid: number;
  name: string;
  parent: number;
  /** Tells this process from a later one with the same pid. */
  startTime: string;
}

function readProcess(pid: number): HostProcess | undefined {
  let stat: string;
  try {
    stat = readFileSync(`/proc/${pid}/stat`, "utf8");
  } catch {
    return undefined;
  }
  // The name may hold spaces and brackets, so fields are counted from its end.
  const [state, parent, ...rest] = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
  const name = stat.slice(stat.indexOf("(") + 1, stat.lastIndexOf(")"));
  return state === "Z" ? undefined : { pid, name, parent: Number(parent), startTime: String(rest[17]) };
}

export function isAlive({ pid, startTime }: HostProcess): boolean {
  return readProcess(pid)?.startTime === startTime;
}

export function descendantsOf(root: number): HostProcess[] {
  const all = readdirSync("/proc").flatMap((name) => (/^\d+$/.test(name) ? (readProcess(Number(name)) ?? []) : []));
  const below = (pid: number): HostProcess[] =>
    all.filter(({ parent }) => parent === pid).flatMap((child) => [child, ...below(child.pid)]);
  return below(root);
}

export function killProcess(target: HostProcess): void {
  try {
    if (isAlive(target)) process.kill(target.pid, "SIGKILL");
  } catch (error) {
    if (isAlive(target)) throw error;
  }
}

/** The resident memory that no other process maps. */
export function privateBytes(pid: number): number {
  const fields = [...readFileSync(`/proc/${pid}/smaps_rollup`, "utf8").matchAll(/^Private_(?:Clean|Dirty): +(\d+)/gm)];
  if (fields.length !== 2) throw new Error(`The smaps_rollup of process ${pid} has no private memory`);
  return fields.reduce((sum, [, kib]) => sum + Number(kib) * 1024, 0);
}

function statusField(pid: number, field: string): string {
  const [, value] = new RegExp(`^${field}:\\s+(\\S+)`, "m").exec(readFileSync(`/proc/${pid}/status`, "utf8")) ?? [];
  if (value === undefined) throw new Error(`The status of process ${pid} has no ${field}`);
  return value;
}

export function descendantNamed(root: number, name: string): number {
  const found = descendantsOf(root).find((each) => each.name === name);
  if (!found) throw new Error(`Process ${root} has no descendant named ${name}`);
  return found.pid;
}

const RESET_PEAK_RSS = "5";

/** Returns what tells how many bytes the process's RSS has since been above its present size, at the most. */
export function watchGrowth(pid: number): () => number {
  writeFileSync(`/proc/${pid}/clear_refs`, RESET_PEAK_RSS);
  const peak = (): number => Number(statusField(pid, "VmHWM")) * 1024;
  const before = peak();
  return () => Math.max(0, peak() - before);
}
