import { readdirSync, readFileSync } from "node:fs";
import { sleep } from "../../protocol/async.ts";

/** A pid alone could be another process's by the time that it is used. */
export interface ProcessId {
  pid: number;
  birth: string;
}

function readOrEmpty(path: string): string {
  try {
    return readFileSync(path, "latin1");
  } catch {
    return "";
  }
}

const BOOT_ID = readOrEmpty("/proc/sys/kernel/random/boot_id").trim();

/** Undefined once the process has ended, all its threads included. */
export function identify(pid: number): ProcessId | undefined {
  const stat = readOrEmpty(`/proc/${pid}/stat`);
  const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
  const ended = !stat || (fields[0] === "Z" && fields[17] === "1");
  return ended ? undefined : { pid, birth: `${BOOT_ID}:${fields[19]}` };
}

function findBy(list: "cmdline" | "environ", entry: string): ProcessId[] {
  return readdirSync("/proc")
    .filter((name) => /^\d+$/.test(name) && readOrEmpty(`/proc/${name}/${list}`).split("\0").includes(entry))
    .flatMap((pid) => identify(Number(pid)) ?? []);
}

/** The processes that were given this exact argument. */
export const findByArgument = (argument: string): ProcessId[] => findBy("cmdline", argument);

/** The processes that were given this `NAME=VALUE`. */
export const findByVariable = (variable: string): ProcessId[] => findBy("environ", variable);

export async function killAndWait({ pid, birth }: ProcessId): Promise<void> {
  for (let waited = 0, pause = 1; identify(pid)?.birth === birth; waited += pause, pause = Math.min(pause * 2, 50)) {
    if (waited > 20_000) throw new Error(`process ${pid} is stuck in the kernel, and does not end`);
    try {
      process.kill(pid, "SIGKILL");
    } catch {
      // It ended since it was looked up.
    }
    await sleep(pause);
  }
}

/** Looks again after each round, because one that is starting a guest may have forked since it was seen. */
export async function killByArgument(argument: string): Promise<void> {
  for (let found = findByArgument(argument); found.length > 0; found = findByArgument(argument))
    await Promise.all(found.map(killAndWait));
}
