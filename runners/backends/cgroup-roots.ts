import { accessSync, constants, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";

/** In v2 every cgroup can freeze, with no controller. */
export const V2_CONTROLLERS = ["memory", "pids", "cpu"] as const;
export const CONTROLLERS = [...V2_CONTROLLERS, "freezer"] as const;
export type Controller = (typeof CONTROLLERS)[number];

/** The daemon's own cgroup for each controller. In v2 they are all one folder. */
export interface CgroupRoots {
  version: 1 | 2;
  folders: Record<Controller, string>;
}

/** In v2 a cgroup that hands controllers down can hold no process itself, so its processes move here. */
const HOST_LEAF = "sandplane-host";

const unescaped = (field: string): string =>
  field.replace(/\\([0-7]{3})/g, (_, octal) => String.fromCharCode(Number.parseInt(octal, 8)));

/** Compared as text, because `..` here means "outside this cgroup namespace", and resolving it would hide that. */
function within(root: string, path: string): string | undefined {
  const prefix = root === "/" ? "" : root;
  const inside = `${path}/`.startsWith(`${prefix}/`) && !path.split("/").includes("..");
  return inside ? `.${path.slice(prefix.length).replace(/\/$/, "")}` : undefined;
}

/** Works out the folders from `/proc/self/cgroup` and `/proc/self/mountinfo`. */
export function locateCgroups(membership: string, mountinfo: string): CgroupRoots | undefined {
  const groups = [...membership.matchAll(/^\d+:([^:]*):(.*)$/gm)];
  const mounts = [...mountinfo.matchAll(/^\S+ \S+ \S+ (\S+) (\S+) .*- (cgroup2?) \S+ (\S+)$/gm)];
  const folderOf = (controller: string): string | undefined => {
    const path = groups.find(([, names = ""]) => names.split(",").includes(controller))?.[2];
    if (path === undefined) return undefined;
    for (const [, root = "", point = "", type, options = ""] of mounts) {
      const serves = controller ? type === "cgroup" && options.split(",").includes(controller) : type === "cgroup2";
      const rest = within(unescaped(root), path);
      if (serves && rest) return join(unescaped(point), rest);
    }
    return undefined;
  };
  const [memory, pids, cpu, freezer] = CONTROLLERS.map(folderOf);
  if (memory && pids && cpu && freezer) return { version: 1, folders: { memory, pids, cpu, freezer } };
  const unified = folderOf("");
  if (!unified) return undefined;
  const own = basename(unified) === HOST_LEAF ? dirname(unified) : unified;
  return { version: 2, folders: { memory: own, pids: own, cpu: own, freezer: own } };
}

export function handDown(folder: string, controllers: readonly Controller[]): void {
  writeFileSync(join(folder, "cgroup.subtree_control"), controllers.map((name) => `+${name}`).join(" "));
}

function prepareUnified(own: string): void {
  const available = readFileSync(join(own, "cgroup.controllers"), "utf8").trim().split(" ");
  const missing = V2_CONTROLLERS.filter((name) => !available.includes(name));
  if (missing.length > 0) throw new Error(`${own} lacks the controllers ${missing.join(", ")}`);
  for (let attempt = 0; ; attempt++) {
    try {
      handDown(own, V2_CONTROLLERS);
      return;
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "EBUSY" || attempt === 5) throw error;
    }
    mkdirSync(join(own, HOST_LEAF), { recursive: true });
    for (const pid of readFileSync(join(own, "cgroup.procs"), "utf8").match(/\d+/g) ?? []) {
      try {
        writeFileSync(join(own, HOST_LEAF, "cgroup.procs"), pid);
      } catch {
        // It has ended. One that cannot move fails the next attempt.
      }
    }
  }
}

/** Throws, with the reason, unless the daemon may make limited cgroups beneath its own. */
export function claimCgroups(): CgroupRoots {
  const roots = locateCgroups(readFileSync("/proc/self/cgroup", "utf8"), readFileSync("/proc/self/mountinfo", "utf8"));
  if (!roots) throw new Error("no cgroup filesystem is mounted");
  for (const folder of Object.values(roots.folders)) accessSync(join(folder, "cgroup.procs"), constants.W_OK);
  if (roots.version === 2) prepareUnified(roots.folders.memory);
  return roots;
}
