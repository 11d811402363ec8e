import { closeSync, existsSync, lstatSync, readdirSync, type Stats, statSync } from "node:fs";
import { LAYER_IN_GUEST } from "../../protocol/launcher.ts";
import { HOMES } from "../linux/brief.ts";
import { openFolder, RESOLVE } from "../linux/open.ts";
import { boot, OWN_PATHS, placed } from "./boot.ts";
import { brief } from "./container.ts";
import { workloadPids } from "./procs.ts";
import { asUser } from "./user.ts";

/** As on a disk that the kernel enforces, which has an inode for each block. */
const BYTES_PER_INODE = 4096;
const SLICE_MS = 4;
/** A folder this far down becomes the start of later paths, which the kernel takes only up to 4095 bytes. */
const LONGEST_PATH = 3500;
const SLASH = Buffer.from("/");

/** The workload goes on while it is measured, so anything may have gone, or become something else. */
function unlessGone<T>(look: () => T): T | undefined {
  try {
    return look();
  } catch (error) {
    if (["ENOENT", "ENOTDIR", "ELOOP", "EXDEV", "ESRCH", "EACCES"].includes((error as { code: string }).code))
      return undefined;
    throw error;
  }
}

class Tally {
  readonly #seen = new Set<number>();
  readonly #mounted = (boot.mounts ?? []).flatMap((target) => unlessGone(() => lstatSync(target)) ?? []);
  #bytes = 0;
  #inodes = 0;
  #sliceEnd = performance.now() + SLICE_MS;

  get total(): number {
    return Math.max(this.#bytes, this.#inodes * BYTES_PER_INODE);
  }

  /** Counts what has changed since then. It passes locked folders by the guest's capabilities. */
  async addTree(top: number, sinceMs: number): Promise<void> {
    const paths = [Buffer.from(".")];
    const options = { at: top, resolve: RESOLVE.noSymlinks | RESOLVE.noMountCrossing };
    for (let path = paths.pop(); path; path = paths.pop()) {
      const here = path;
      const folder = unlessGone(() => openFolder(here, "measuring the disk", options));
      if (folder === undefined) continue;
      try {
        if (here.length > LONGEST_PATH) await this.addTree(folder, sinceMs);
        else for (const name of await this.#addEntries(folder, sinceMs)) paths.push(Buffer.concat([here, SLASH, name]));
      } finally {
        closeSync(folder);
      }
    }
  }

  /** Files with no name left, which take space for as long as they are open. */
  addOpenFiles(pid: number, devices: number[]): void {
    for (const fd of unlessGone(() => readdirSync(`/proc/${pid}/fd`)) ?? []) {
      const stats = unlessGone(() => statSync(`/proc/${pid}/fd/${fd}`));
      if (stats?.nlink === 0 && devices.includes(stats.dev)) this.#add(stats);
    }
  }

  /** Resolves with the names of the folders among them. */
  async #addEntries(folder: number, sinceMs: number): Promise<Buffer[]> {
    const prefix = Buffer.from(`/proc/self/fd/${folder}/`);
    const folders: Buffer[] = [];
    for (const name of unlessGone(() => readdirSync(prefix, "buffer")) ?? []) {
      const stats = unlessGone(() => lstatSync(Buffer.concat([prefix, name])));
      if (stats && stats.ctimeMs >= sinceMs) this.#add(stats);
      if (stats?.isDirectory() && !this.#isMounted(stats)) folders.push(name);
      if (performance.now() < this.#sliceEnd) continue;
      await new Promise(setImmediate);
      this.#sliceEnd = performance.now() + SLICE_MS;
    }
    return folders;
  }

  #isMounted(stats: Stats): boolean {
    return this.#mounted.some(({ dev, ino }) => dev === stats.dev && ino === stats.ino);
  }

  #add(stats: Stats): void {
    if (this.#isMounted(stats)) return;
    if (stats.nlink !== 1 && !stats.isDirectory()) {
      if (this.#seen.has(stats.ino)) return;
      this.#seen.add(stats.ino);
    }
    this.#bytes += stats.blocks * 512;
    this.#inodes++;
  }
}

/** The bytes that the sandbox takes on its host's disk. It lets the guest's other work run meanwhile. */
export async function measureUsage(): Promise<number> {
  const tally = new Tally();
  const trees = new Map<string, number>(OWN_PATHS.map((path) => [path, -Infinity]));
  // A write to a container's root copies the file into its own layer, and no process can set that time back.
  if (brief?.rootSinceMs) for (const path of ["/", HOMES]) trees.set(path, brief.rootSinceMs);
  if (boot.mode === "namespaces" && existsSync(LAYER_IN_GUEST)) trees.set(LAYER_IN_GUEST, -Infinity);
  for (const [path, sinceMs] of trees) {
    const top = openFolder(path, "measuring the disk");
    await tally.addTree(top, sinceMs).finally(() => closeSync(top));
  }
  const devices = [...trees.keys()].map((path) => statSync(placed(path)).dev);
  asUser(() => {
    for (const pid of [process.pid, ...workloadPids()]) tally.addOpenFiles(pid, devices);
  });
  return tally.total;
}
