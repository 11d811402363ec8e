import { closeSync, mkdirSync, openSync, readFileSync, rmdirSync, writeFileSync } from "node:fs";
import { GUEST_PATHS } from "../../protocol/guest.ts";
import { type Hop, spawnWithin } from "../linux/hop.ts";
import { takeMount } from "./harden.ts";
import type { Tree, Trees } from "./tree.ts";

const SPARE_TREES = 8;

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
  readonly #v1: { pidsHome: number; cpu: Hop } | undefined;
  /** Reused, because a removed memory cgroup lingers in the kernel for as long as its cached pages do. */
  readonly #spare: Group[] = [];
  #made = 0;

  constructor(version: 1 | 2) {
    const take = (controller: string): string => takeMount(`${GUEST_PATHS.cgroup}/${controller}`);
    this.#version = version;
    this.#memory = take("memory");
    this.#pids = version === 1 ? take("pids") : this.#memory;
    if (version === 1) {
      const cpu = take("cpu");
      this.#v1 = {
        pidsHome: openSync(`${this.#pids}/tasks`, "w"),
        cpu: { there: openSync(`${cpu}/work/tasks`, "w"), home: openSync(`${cpu}/tasks`, "w") },
      };
    }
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
    if (this.#v1) group.hops = [{ there: openSync(`${group.pids}/tasks`, "w"), home: this.#v1.pidsHome }, this.#v1.cpu];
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
