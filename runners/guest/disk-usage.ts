import { closeSync, lstatSync, readdirSync, type Stats, statSync } from "node:fs";
import { USER } from "../../protocol/guest.ts";
import { openFolder, RESOLVE } from "../linux/open.ts";
import { OWN_PATHS, placed } from "./boot.ts";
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
  #bytes = 0;
  #inodes = 0;
  #sliceEnd = performance.now() + SLICE_MS;

  get total(): number {
    return Math.max(this.#bytes, this.#inodes * BYTES_PER_INODE);
  }

  /** It passes locked folders by the guest's capabilities, which it has only over the sandbox's own files. */
  async addTree(top: number): Promise<void> {
    const paths = [Buffer.from(".")];
    const options = { at: top, resolve: RESOLVE.noSymlinks | RESOLVE.noMountCrossing };
    for (let path = paths.pop(); path; path = paths.pop()) {
      const here = path;
      const folder = unlessGone(() => openFolder(here, "measuring the disk", options));
      if (folder === undefined) continue;
      try {
        if (here.length > LONGEST_PATH) await this.addTree(folder);
        else for (const name of await this.#addEntries(folder)) paths.push(Buffer.concat([here, SLASH, name]));
      } finally {
        closeSync(folder);
      }
    }
  }

  /** Files with no name left, which take space for as long as they are open. */
  addOpenFiles(pid: number, device: number): void {
    for (const fd of unlessGone(() => readdirSync(`/proc/${pid}/fd`)) ?? []) {
      const stats = unlessGone(() => statSync(`/proc/${pid}/fd/${fd}`));
      if (stats?.nlink === 0 && stats.dev === device) this.#add(stats);
    }
  }

  /** Resolves with the names of the folders among them. */
  async #addEntries(folder: number): Promise<Buffer[]> {
    const prefix = Buffer.from(`/proc/self/fd/${folder}/`);
    const folders: Buffer[] = [];
    for (const name of unlessGone(() => readdirSync(prefix, "buffer")) ?? []) {
      const stats = unlessGone(() => lstatSync(Buffer.concat([prefix, name])));
      if (stats) this.#add(stats);
      if (stats?.isDirectory()) folders.push(name);
      if (performance.now() < this.#sliceEnd) continue;
      await new Promise(setImmediate);
      this.#sliceEnd = performance.now() + SLICE_MS;
    }
    return folders;
  }

  #add(stats: Stats): void {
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
  for (const path of OWN_PATHS) {
    const top = openFolder(path, "measuring the disk");
    await tally.addTree(top).finally(() => closeSync(top));
  }
  const { dev } = statSync(placed(USER.home));
  asUser(() => {
    for (const pid of [process.pid, ...workloadPids()]) tally.addOpenFiles(pid, dev);
  });
  return tally.total;
}
