import { existsSync, mkdirSync, readdirSync, readFileSync, rmdirSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

const LIMIT_CONTROLLERS = ["cpu", "memory", "pids"];
const REMOVE_MS = 10_000;

export interface Hierarchy {
  type: "cgroup" | "cgroup2";
  mountPoint: string;
  /** As the mount's options name them. Empty for v2. */
  controllers: string[];
  /** The folder of a cgroup in it. */
  folder: string;
}

function linesOf(path: string): string[] {
  return readFileSync(path, "utf8").trim().split("\n");
}

/** This process's cgroup in each mounted hierarchy. */
function ownCgroups(): Hierarchy[] {
  const mounts = linesOf("/proc/self/mountinfo").map((line) => {
    const fields = line.split(" ");
    const [root = "", mountPoint = ""] = fields.slice(3);
    const [type, , options = ""] = fields.slice(-3);
    return { root, mountPoint, type, options: options.split(",") };
  });
  return linesOf("/proc/self/cgroup").flatMap((line): Hierarchy[] => {
    const [, names = "", ...path] = line.split(":");
    const controllers = names ? names.split(",") : [];
    const type = names ? "cgroup" : "cgroup2";
    const mount = mounts.find((each) => each.type === type && controllers.every((name) => each.options.includes(name)));
    if (!mount) return [];
    const { mountPoint, root } = mount;
    return [{ type, mountPoint, controllers, folder: join(mountPoint, relative(root, path.join(":"))) }];
  });
}

function removeTree(folder: string): void {
  for (const entry of readdirSync(folder, { withFileTypes: true })) {
    if (entry.isDirectory()) removeTree(join(folder, entry.name));
  }
  rmdirSync(folder);
}

/** Waits for the last of their processes to go. */
export async function removeCgroupTrees(cgroups: Hierarchy[]): Promise<void> {
  const deadline = performance.now() + REMOVE_MS;
  for (const { folder } of cgroups) {
    while (existsSync(folder)) {
      try {
        removeTree(folder);
      } catch (error) {
        if (performance.now() > deadline) throw error;
        await sleep(20);
      }
    }
  }
}

function makeChild(parent: Hierarchy, name: string): Hierarchy {
  const folder = join(parent.folder, name);
  mkdirSync(folder);
  // A new v1 cpuset has no cpus and no memory nodes, and admits no process until it does.
  for (const file of parent.controllers.includes("cpuset") ? ["cpuset.cpus", "cpuset.mems"] : []) {
    writeFileSync(join(folder, file), readFileSync(join(parent.folder, file)));
  }
  return { ...parent, folder };
}

function controllersOf({ type, controllers, folder }: Hierarchy): string[] {
  return type === "cgroup" ? controllers : readFileSync(join(folder, "cgroup.controllers"), "utf8").split(/\s/);
}

/** Makes a cgroup beneath this process's own in every hierarchy. */
export function makeCgroups(name: string): Hierarchy[] {
  const made = ownCgroups().map((parent) => makeChild(parent, name));
  const available = made.flatMap(controllersOf);
  const lacking = LIMIT_CONTROLLERS.filter((controller) => !available.includes(controller));
  if (lacking.length === 0) return made;
  for (const { folder } of made) removeTree(folder);
  throw new Error(
    `This process's cgroup does not pass ${lacking.join(", ")} on to its children, so the engines could not apply ` +
      "the product's limits. Run from a cgroup that does (on cgroup v2, the root one).",
  );
}
