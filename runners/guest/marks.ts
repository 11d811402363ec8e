import { readFileSync, writeFileSync } from "node:fs";
import { check, libc } from "../linux/libc.ts";
import { brief } from "./container.ts";
import { readProc } from "./procs.ts";

const RLIMIT_LOCKS = 10;
const OOM_SCORE = "/proc/self/oom_score_adj";

/** A number that a process passes on to all its descendants, through fork, exec, `setsid` and `env -i`. */
export interface Marks {
  first: number;
  last: number;
  /** What `spawn` starts has the mark. */
  during<T>(mark: number, spawn: () => T): T;
  of(pid: number): number;
}

function getLimit(resource: number): BigUint64Array {
  const limit = new BigUint64Array(2);
  check(libc.prlimit(0, resource, null, limit), "reading a resource limit");
  return limit;
}

/** Lowers one of the guest's own soft limits for as long as it takes a child to inherit it. */
export function withSoftLimit<T>(resource: number, soft: number, spawn: () => T): T {
  const before = getLimit(resource);
  const hard = before[1] ?? 0n;
  const during = new BigUint64Array([BigInt(soft) < hard ? BigInt(soft) : hard, hard]);
  check(libc.prlimit(0, resource, during, null), "setting a resource limit");
  try {
    return spawn();
  } finally {
    libc.prlimit(0, resource, before, null);
  }
}

/** Linux no longer uses this limit. */
const byLockLimit: Marks = {
  first: 2 ** 40,
  last: Number.MAX_SAFE_INTEGER,
  during: (mark, spawn) => withSoftLimit(RLIMIT_LOCKS, mark, spawn),
  of: (pid) => Number(/^Max file locks +(\d+)/m.exec(readProc(pid, "limits"))?.[1]),
};

/** gVisor lacks that limit, and has no use for this score. */
const byOomScore: Marks = {
  first: -999,
  last: 1000,
  during(mark, spawn) {
    const before = readFileSync(OOM_SCORE);
    writeFileSync(OOM_SCORE, String(mark), { flag: "r+" });
    try {
      return spawn();
    } finally {
      writeFileSync(OOM_SCORE, before, { flag: "r+" });
    }
  },
  of: (pid) => Number.parseInt(readProc(pid, "oom_score_adj"), 10),
};

export const marks: Marks = brief?.gvisor ? byOomScore : byLockLimit;
