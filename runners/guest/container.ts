// What the guest does in a container that it would leave to its launcher, or to cgroups of its own, elsewhere.
import {
  chmodSync,
  existsSync,
  lchownSync,
  openSync,
  readFileSync,
  readSync,
  stat,
  statSync,
  writeFileSync,
} from "node:fs";
import { GUEST_PATHS, USER } from "../../protocol/guest.ts";
import { BRIEF_FILE, type Brief } from "../linux/brief.ts";
import { setEffective } from "../linux/ids.ts";
import { libc } from "../linux/libc.ts";
import { boot } from "./boot.ts";
import { workloadPids } from "./procs.ts";

/** On cgroup v2 and on v1. */
const OOM_EVENTS = ["/sys/fs/cgroup/memory.events", "/sys/fs/cgroup/memory/memory.oom_control"];
const WORKLOAD_NICENESS = 15;
const PRIO_PGRP = 1;

export const brief: Brief | undefined =
  boot.mode === "container" ? JSON.parse(readFileSync(`${GUEST_PATHS.socket}/${BRIEF_FILE}`, "utf8")) : undefined;

/** Runs before the guest listens, and so before any exec. */
export function settleIn({ mounted, handOver }: Brief): void {
  for (const [target, expected] of Object.entries(mounted)) {
    const { dev, ino } = statSync(target, { bigint: true });
    if (`${dev}:${ino}` !== expected) throw new Error(`what the engine mounted at ${target} is not what was checked`);
  }
  // A runtime gives a tmpfs the mode of the folder that it covers.
  chmodSync("/tmp", 0o1777);
  // Podman's roots are closed even to their owner.
  if (handOver.includes("/") && statSync("/").uid === 0) chmodSync("/", 0o755);
  for (const path of [...handOver, "/tmp"]) {
    try {
      lchownSync(path, USER.id, USER.id);
    } catch (error) {
      if ((error as { code?: string }).code !== "EROFS") throw error;
    }
  }
  // An engine puts its root in root's group, which execs would keep.
  process.setgroups?.([]);
  // This starts the runtime's thread for file calls, which it could not do once the workload has used up the pids.
  stat("/", () => {});
}

/** The guest shares the container's memory limit, so the kernel must always prefer another victim. */
export function offerToOomKiller(first: number): void {
  const offered = new Set<number>();
  // It may have forked already, and later pids are its own.
  const pending = (): number[] => workloadPids().filter((pid) => pid >= first && !offered.has(pid));
  for (let pids = [first], pass = 0; pids.length > 0 && pass < 4; pids = pending(), pass++) {
    for (const pid of pids) {
      offered.add(pid);
      try {
        writeFileSync(`/proc/${pid}/oom_score_adj`, "1000", { flag: "r+" });
      } catch {
        // It has ended.
      }
    }
  }
}

/** It shares the cpu limit too, and would get no more of that than each of a crowd of processes that spin. */
export function stepAheadOf(group: number): void {
  // Only a process's own user may lower its priority.
  setEffective("uid", USER.id);
  libc.setpriority(PRIO_PGRP, group, WORKLOAD_NICENESS);
  setEffective("uid", 0);
}

/** The kernel counts its kills for the container as a whole. Each explains the death of one exec that was running. */
export class OomKills {
  readonly #events: number | undefined;
  readonly #text = Buffer.alloc(512);
  #explained = 0;

  constructor() {
    const path = brief?.kernel.memoryMb ? OOM_EVENTS.find((each) => existsSync(each)) : undefined;
    this.#events = path === undefined ? undefined : openSync(path, "r");
  }

  count(): number {
    if (this.#events === undefined) return 0;
    const length = readSync(this.#events, this.#text, 0, this.#text.length, 0);
    return Number(/^oom_kill (\d+)/m.exec(this.#text.toString("latin1", 0, length))?.[1] ?? 0);
  }

  /** Takes one of those after the first `before`, if any is left. */
  claim(before: number): boolean {
    const next = Math.max(before, this.#explained) + 1;
    if (this.count() < next) return false;
    this.#explained = next;
    return true;
  }
}
