import { closeSync, mkdirSync, openSync, readFileSync, rmdirSync, writeFileSync } from "node:fs";
import { sleep } from "../../protocol/async.ts";
import { GUEST_PATHS } from "../../protocol/guest.ts";
import { type Hop, spawnWithin } from "../linux/hop.ts";
import { takeMount } from "./harden.ts";
import type { Tree, Trees } from "./tree.ts";

const SPARE_TREES = 8;
/** About 20 s in all. */
const FREEZE_ATTEMPTS = 200;

interface Group {
  /** In v2 these are one folder. */
  memory: string;
  pids: string;
  hops: Hop[];
  oomKills: number;
}

/** Gives each exec a cgroup under `work`, whose limits the daemon sets. The guest itself stays outside `work`. */
export class CgroupTrees implements Trees {
  readonly #version: 1 | 2;
  readonly #memory: string;
  readonly #pids: string;
  readonly #v1: { pidsHome: number; shared: Hop[] } | undefined;
  readonly #freezer: string;
  /** Reused, because a removed memory cgroup lingers in the kernel for as long as its cached pages do. */
  readonly #spare: Group[] = [];
  #made = 0;

  constructor(version: 1 | 2) {
    const take = (controller: string): string => takeMount(`${GUEST_PATHS.cgroup}/${controller}`);
    this.#version = version;
    this.#memory = take("memory");
    this.#pids = version === 1 ? take("pids") : this.#memory;
    this.#freezer = version === 1 ? take("freezer") : this.#memory;
    if (version === 1) {
      const hopInto = (outer: string): Hop => ({
        there: openSync(`${outer}/work/tasks`, "w"),
        home: openSync(`${outer}/tasks`, "w"),
      });
      this.#v1 = { pidsHome: openSync(`${this.#pids}/tasks`, "w"), shared: [take("cpu"), this.#freezer].map(hopInto) };
      // A process frozen by v1 cannot even die.
      process.on("exit", () => this.thaw());
    }
  }

  async freeze(): Promise<void> {
    const [file, done] = this.#version === 1 ? ["freezer.state", "FROZEN"] : ["cgroup.events", "frozen 1"];
    for (let attempt = 0; attempt < FREEZE_ATTEMPTS; attempt++) {
      this.#setFrozen(true);
      if (readFileSync(`${this.#freezer}/work/${file}`, "latin1").includes(done)) return;
      await sleep(attempt);
    }
    throw new Error("a process is stuck in the kernel, and cannot be frozen");
  }

  thaw(): void {
    this.#setFrozen(false);
  }

  setLimits(): void {}

  plant(): Tree {
    const group = this.#spare.pop() ?? this.#make();
    let sealed = false;
    let released = false;
    return {
      spawn: (start) => spawnWithin(group.hops, () => start({ cgroup: group.memory })),
      members: () =>
        released
          ? []
          : readFileSync(`${group.pids}/cgroup.procs`, "latin1")
              .split("\n")
              .map(Number)
              .filter((pid) => pid > 1),
      seal: () => {
        if (!released) writeFileSync(`${group.pids}/pids.max`, "0");
        sealed = true;
      },
      ranOutOfMemory: () => this.#oomKills(group) > group.oomKills,
      release: () => {
        released = true;
        group.oomKills = this.#oomKills(group);
        if (sealed || this.#spare.length >= SPARE_TREES) this.#remove(group);
        else this.#spare.push(group);
      },
    };
  }

  #setFrozen(frozen: boolean): void {
    if (this.#version === 1) writeFileSync(`${this.#freezer}/work/freezer.state`, frozen ? "FROZEN" : "THAWED");
    else writeFileSync(`${this.#freezer}/work/cgroup.freeze`, frozen ? "1" : "0");
  }

  #oomKills({ memory }: Group): number {
    const counters = readFileSync(
      `${memory}/${this.#version === 1 ? "memory.oom_control" : "memory.events"}`,
      "latin1",
    );
    return Number(/^oom_kill (\d+)/m.exec(counters)?.[1] ?? 0);
  }

  #make(): Group {
    const name = `work/exec${this.#made++}`;
    const group: Group = { memory: `${this.#memory}/${name}`, pids: `${this.#pids}/${name}`, hops: [], oomKills: 0 };
    for (const folder of new Set([group.memory, group.pids])) mkdirSync(folder);
    // The runtime puts a child in one cgroup. That must be memory's: the guest could be killed while visiting it.
    if (this.#v1)
      group.hops = [{ there: openSync(`${group.pids}/tasks`, "w"), home: this.#v1.pidsHome }, ...this.#v1.shared];
    return group;
  }

  #remove({ memory, pids, hops: [own] }: Group): void {
    if (own) closeSync(own.there);
    for (const folder of new Set([memory, pids])) {
      try {
        rmdirSync(folder);
      } catch {
        // A process is still on its way out. The daemon removes what is left when the sandbox stops.
      }
    }
  }
}
