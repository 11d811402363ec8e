import type { SandboxLimits } from "../../protocol/api/sandboxes.ts";
import { sleep } from "../../protocol/async.ts";
import { libc } from "../linux/libc.ts";
import { statOf } from "./procs.ts";

export const SIGKILL = 9;
export const SIGCONT = 18;
export const SIGSTOP = 19;

/** The processes of one exec, however they fork, detach or lose their parents. */
export interface Tree {
  /** Starts the first process. `start` must pass its argument on to `Bun.spawn`. */
  spawn<T extends { pid: number }>(start: (options: { cgroup?: string }) => T): T;
  members(): number[];
  /** Stops the tree from growing, where that can be done at once. */
  seal(): void;
  ranOutOfMemory(): boolean;
  /** Call once it has no members. */
  release(): void;
}

/** How a sandbox's processes are grouped and limited. */
export interface Trees {
  plant(): Tree;
  setLimits(limits: SandboxLimits): void;
  /** Resolves once no process of any tree runs. Nothing may be spawned until the thaw. */
  freeze(): Promise<void>;
  thaw(): void;
}

export function signalAll(pids: number[], signal: number): void {
  for (const pid of pids) libc.kill(pid, signal);
}

/** A shell that is still on its way to stopping would see its job stop, so each parent is waited for first. */
export function stopParentsFirst(pids: number[]): void {
  const parents = new Set(pids.map((pid) => statOf(pid)?.parent));
  const deadline = performance.now() + 100;
  for (const pid of pids) {
    libc.kill(pid, SIGSTOP);
    while (parents.has(pid) && /[RS]/.test(statOf(pid)?.state ?? "") && performance.now() < deadline) Bun.sleepSync(1);
  }
}

/** Stopped processes cannot fork, so stopping comes first, and goes on until a pass finds nobody new. */
export function stopAll(
  tree: Pick<Tree, "members">,
  stop = (pids: number[]): void => signalAll(pids, SIGSTOP),
): number[] {
  const stopped = new Set<number>();
  for (let pass = 0; pass < 20; pass++) {
    const found = tree.members().filter((pid) => !stopped.has(pid));
    if (found.length === 0) break;
    stop(found);
    for (const pid of found) stopped.add(pid);
  }
  return [...stopped];
}

/** Resolves when the tree is gone, or after a while if a process is stuck in the kernel. */
export async function killTree(tree: Tree): Promise<void> {
  tree.seal();
  const deadline = performance.now() + 3000;
  for (let pids = stopAll(tree); pids.length > 0 && performance.now() < deadline; pids = stopAll(tree)) {
    signalAll(pids, SIGKILL);
    await sleep(2);
  }
}
