import type { SandboxLimits } from "../../protocol/api/sandboxes.ts";
import { sleep } from "../../protocol/async.ts";
import { check, libc } from "../linux/libc.ts";
import { boot } from "./boot.ts";
import { brief, OomKills, offerToOomKiller } from "./container.ts";
import { type Proc, readProc, statOf, workload } from "./procs.ts";
import { SIGCONT, signalAll, stopAll, stopParentsFirst, type Tree, type Trees } from "./tree.ts";
import { Watchdog } from "./watchdog.ts";

const RLIMIT_NPROC = 6;
const RLIMIT_LOCKS = 10;
const FIRST_MARK = 2 ** 40;

function getLimit(resource: number): BigUint64Array {
  const limit = new BigUint64Array(2);
  check(libc.prlimit(0, resource, null, limit), "reading a resource limit");
  return limit;
}

/** Lowers one of the guest's own soft limits for as long as it takes a child to inherit it. */
function withSoftLimit<T>(resource: number, soft: number, spawn: () => T): T {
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

function markOf(pid: number): number {
  return Number(/^Max file locks +(\d+)/m.exec(readProc(pid, "limits"))?.[1]);
}

function withDescendants(procs: Proc[], pids: Set<number>): number[] {
  // A set's iterator also visits what is added while it runs.
  for (const pid of pids) for (const proc of procs) if (proc.parent === pid) pids.add(proc.pid);
  return [...pids];
}

/**
 * For a guest without cgroups of its own. Each exec gets its own value of a resource limit that Linux no longer uses: it survives
 * fork, exec, `setsid` and `env -i`, and unlike a subreaper it costs no extra process.
 */
export class MarkedTrees implements Trees {
  readonly #starved = new Set<number>();
  readonly #watchdog = new Watchdog((pid) => this.#starved.add(markOf(pid)));
  readonly #oomKills = new OomKills();
  #nextMark = FIRST_MARK;
  #pids = 0;
  #frozen: number[] = [];

  setLimits(limits: SandboxLimits): void {
    // Where the guest and the workload are one user, the kernel counts the guest's threads too.
    this.#pids = limits.pids + (process.getuid?.() === 0 ? 0 : (statOf(1)?.threads ?? 0));
    this.#watchdog.limits = limits;
  }

  /** Parents stop before their children and go on after them, so that no shell sees a job stop. */
  async freeze(): Promise<void> {
    await this.#watchdog.suspend();
    const running = (): number[] =>
      workload()
        .filter(({ state }) => !"TtZ".includes(state))
        .map(({ pid }) => pid);
    this.#frozen = stopAll({ members: running }, stopParentsFirst);
    for (let waited = 0; waited < 1000 && running().length > 0; waited++) await sleep(1);
  }

  thaw(): void {
    signalAll(this.#frozen.splice(0).reverse(), SIGCONT);
    this.#watchdog.start();
  }

  plant(): Tree {
    const mark = this.#nextMark++;
    const killsBefore = this.#oomKills.count();
    return {
      spawn: (start) => {
        this.#watchdog.start();
        const marked = (): ReturnType<typeof start> => withSoftLimit(RLIMIT_LOCKS, mark, () => start({}));
        // Without a user namespace, the kernel would count the processes of that uid all over the host.
        const counted = boot.mode === "namespaces" || brief?.ownUsers;
        const child = counted ? withSoftLimit(RLIMIT_NPROC, this.#pids, marked) : marked();
        if (brief) offerToOomKiller(child.pid);
        return child;
      },
      members: () => {
        const procs = workload().filter(({ state, threads }) => state !== "Z" || threads > 1);
        return withDescendants(procs, new Set(procs.map(({ pid }) => pid).filter((pid) => markOf(pid) === mark)));
      },
      seal: () => {},
      ranOutOfMemory: () => this.#oomKills.claim(killsBefore) || this.#starved.has(mark),
      release: () => void this.#starved.delete(mark),
    };
  }
}
