import { existsSync, linkSync, mkdirSync, readdirSync, rmSync, type Stats, statfsSync, statSync } from "node:fs";
import { chmod, rename, rm, utimes } from "node:fs/promises";
import { join } from "node:path";
import type { Artifact } from "../../../protocol/api/sources.ts";
import { SandplaneError } from "../../../protocol/errors.ts";
import { download, Mismatch } from "./download.ts";
import type { GetOptions } from "./http.ts";
import { PartialFile } from "./partial.ts";
import { SharedWork } from "./shared-work.ts";

/** What a download leaves free, for sandboxes and the journal. */
const DISK_RESERVE = 1024 * 2 ** 20;
const PARTIAL = ".part";
/** Every verified file gets this mtime. Any later write changes it, which shows without hashing gigabytes again. */
const SEAL = new Date("2000-01-01T00:00:00Z");

function isIntact(path: string, size: number): boolean {
  const stats = statSync(path, { throwIfNoEntry: false });
  return stats?.size === size && stats.mtimeMs === SEAL.getTime();
}

/**
 * Verified downloads, a file for each tenant and hash. Sandboxes hold hard links, so the filesystem keeps the books:
 * a file's link count says whether it is in use, and its ctime when a sandbox last took or dropped it.
 */
export class ArtifactCache {
  readonly #folder: string;
  readonly #options: Omit<GetOptions, "signal">;
  readonly #downloads = new SharedWork<void>();
  /** The final sizes of the partial files that have been given room. */
  readonly #growing = new Map<string, number>();

  constructor(base: string, options: Omit<GetOptions, "signal">) {
    this.#folder = join(base, "artifacts");
    this.#options = options;
    mkdirSync(this.#folder, { recursive: true });
  }

  /** Links the artifact at `target`, after downloading it if need be. */
  async provide(tenantId: string, asked: Artifact, target: string, signal: AbortSignal): Promise<void> {
    const artifact = { ...asked, sha256: asked.sha256.toLowerCase() };
    const path = join(this.#folder, `${encodeURIComponent(tenantId)}-${artifact.sha256}`);
    while (!isIntact(path, artifact.size)) {
      const way = `${artifact.size} ${artifact.url}`;
      await this.#downloads.join(path, signal, (stop) => this.#fetch(path, artifact, stop), way);
    }
    rmSync(target, { force: true });
    linkSync(path, target);
  }

  prune(keepMs: number): void {
    for (const { path, ctimeMs } of this.#unused()) if (ctimeMs <= Date.now() - keepMs) rmSync(path);
  }

  async #fetch(path: string, artifact: Artifact, signal: AbortSignal): Promise<void> {
    const temporary = path + PARTIAL;
    // A daemon that died while publishing left it read-only.
    if (existsSync(temporary)) await chmod(temporary, 0o600);
    const partial = await PartialFile.open(temporary, signal);
    try {
      this.#makeRoom(temporary, artifact.size);
      await download(artifact, partial, { ...this.#options, signal });
      await chmod(temporary, 0o444);
      await utimes(temporary, SEAL, SEAL);
      await partial.sync();
      await rename(temporary, path);
    } catch (error) {
      if (error instanceof Mismatch || partial.length === 0) await rm(temporary, { force: true });
      throw error;
    } finally {
      this.#growing.delete(temporary);
      await partial.close();
    }
  }

  /** Drops unused files, the oldest first, if that makes the download fit beside those under way. */
  #makeRoom(temporary: string, size: number): void {
    this.#growing.set(temporary, size);
    const { bavail, bsize } = statfsSync(this.#folder);
    let short = DISK_RESERVE - bavail * bsize;
    for (const [path, final] of this.#growing)
      short += final - (statSync(path, { throwIfNoEntry: false })?.size ?? final);
    if (short <= 0) return;
    const unused = this.#unused().sort((a, b) => a.ctimeMs - b.ctimeMs);
    if (short > unused.reduce((sum, file) => sum + file.size, 0)) {
      this.#growing.delete(temporary);
      throw new SandplaneError("disk_full", `the runner's disk has no room for its ${size} bytes`);
    }
    for (const file of unused) {
      if (short > 0) rmSync(file.path);
      short -= file.size;
    }
  }

  #unused(): Array<Stats & { path: string }> {
    return readdirSync(this.#folder)
      .filter((name) => !this.#downloads.has(join(this.#folder, name.replace(PARTIAL, ""))))
      .map((name) => join(this.#folder, name))
      .map((path) => Object.assign(statSync(path), { path }))
      .filter(({ nlink }) => nlink === 1);
  }
}
