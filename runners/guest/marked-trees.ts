import type { SandboxLimits } from "../../protocol/api/sandboxes.ts";
import { sleep } from "../../protocol/async.ts";
import { boot } from "./boot.ts";
import { brief, OomKills, offerToOomKiller, stepAheadOf } from "./container.ts";
import { marks, withSoftLimit } from "./marks.ts";
import { type Proc, statOf, workload } from "./procs.ts";
import { SIGCONT, signalAll, stopAll, stopParentsFirst, type Tree, type Trees } from "./tree.ts";
import { Watchdog } from "./watchdog.ts";

const RLIMIT_NPROC = 6;

function withDescendants(procs: Proc[], pids: Set<number>): number[] {
  // A set's iterator also visits what is added while it runs.
  for (const pid of pids) for (const proc of procs) if (proc.parent === pid) pids.add(proc.pid);
  return [...pids];
}

/** For a guest without cgroups of its own. Each exec gets a mark, which unlike a subreaper costs no extra process. */
export class MarkedTrees implements Trees {
  readonly #starved = new Set<number>();
  readonly #watchdog = new Watchdog((pid) => this.#starved.add(marks.of(pid)));
  readonly #oomKills = new OomKills();
  readonly #planted = new Set<number>();
  #lastMark = marks.last;
  #pids = 0;
  #frozen: number[] = [];

  setLimits(limits: SandboxLimits): void {
    // Where the guest and the workload are one user, the kernel counts the guest's threads too.
    const threads = statOf(1)?.threads ?? 0;
    // Where they are not, it still holds the guest's own threads against the limit, for the fork itself.
    this.#pids = process.getuid?.() === 0 ? Math.max(limits.pids, threads + 2) : limits.pids + threads;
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
    const mark = this.#takeMark();
    const killsBefore = this.#oomKills.count();
    let released = false;
    return {
      spawn: (start) => {
        this.#watchdog.start();
        const marked = (): ReturnType<typeof start> => marks.during(mark, () => start({}));
        // Without a user namespace, the kernel would count the processes of that uid all over the host.
        const counted = boot.mode === "namespaces" || brief?.ownUsers;
        const child = counted ? withSoftLimit(RLIMIT_NPROC, this.#pids, marked) : marked();
        if (boot.mode === "remote") stepAheadOf(child.pid);
        if (!brief || brief.gvisor) return child;
        if (brief.kernel.cpus) stepAheadOf(child.pid);
        offerToOomKiller(child.pid);
        return child;
      },
      members: () => {
        // The mark may be another tree's by now.
        if (released) return [];
        const procs = workload().filter(({ state, threads }) => state !== "Z" || threads > 1);
        return withDescendants(procs, new Set(procs.map(({ pid }) => pid).filter((pid) => marks.of(pid) === mark)));
      },
      seal: () => {},
      ranOutOfMemory: () => this.#oomKills.claim(killsBefore) || this.#starved.has(mark),
      release: () => {
        this.#starved.delete(mark);
        this.#planted.delete(mark);
        released = true;
      },
    };
  }

  #takeMark(): number {
    if (this.#planted.size > marks.last - marks.first) throw new Error("too many execs have left processes running");
    do this.#lastMark = this.#lastMark === marks.last ? marks.first : this.#lastMark + 1;
    while (this.#planted.has(this.#lastMark));
    this.#planted.add(this.#lastMark);
    return this.#lastMark;
  }
}
