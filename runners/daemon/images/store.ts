import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, statSync, utimesSync } from "node:fs";
import { join } from "node:path";
import type { DatabaseSync } from "node:sqlite";
import { SandplaneError } from "../../../protocol/errors.ts";
import { newId } from "../../../protocol/ids.ts";
import type { Image } from "../../backends/backend.ts";
import type { Launcher } from "../../backends/launcher.ts";
import { openExclusive } from "../exclusive.ts";
import { SharedWork } from "../fetching/shared-work.ts";
import { writePrivateJson } from "../identity.ts";
import { Names } from "./names.ts";
import { runTool } from "./tools.ts";
import { place } from "./tree.ts";

const ID = /^[a-z]{2}[a-z\d]{20,}$/;

/** Every image's root is somewhere beneath this folder. */
export function imagesFolder(base: string): string {
  return join(base, "images");
}

/** The images on disk, a folder each. The daemon and `sandplane images` may have it open at the same time. */
export class ImageStore {
  readonly base: string;
  readonly imported: Names;
  readonly pulled: Names;
  readonly #folder: string;
  readonly #drafts: string;
  readonly #launcher: Launcher;
  readonly #adding = new SharedWork<void>();

  constructor(base: string, launcher: Launcher) {
    this.base = base;
    this.#folder = imagesFolder(base);
    this.#drafts = join(this.#folder, "drafts");
    this.#launcher = launcher;
    // Sandboxes' uids pass through it, by way of the launcher's own mount.
    place(this.#folder, [{ path: "/", mode: 0o711 }]);
    mkdirSync(this.#drafts, { recursive: true, mode: 0o700 });
    this.imported = new Names(join(this.#folder, "imported"));
    this.pulled = new Names(join(this.#folder, "pulled"));
  }

  ids(): string[] {
    return readdirSync(this.#folder).filter((name) => ID.test(name));
  }

  folderOf(id: string): string {
    return join(this.#folder, id);
  }

  rootOf(id: string): string {
    return join(this.folderOf(id), "root");
  }

  has(id: string): boolean {
    return existsSync(join(this.folderOf(id), "image.json"));
  }

  get(id: string): Image {
    if (!this.has(id)) throw new SandplaneError("start_failed", `its image is gone from ${this.#folder} on the runner`);
    const { env } = JSON.parse(readFileSync(join(this.folderOf(id), "image.json"), "utf8"));
    return { id, root: this.rootOf(id), shared: [], env };
  }

  touch(id: string): void {
    if (this.has(id)) utimesSync(this.folderOf(id), new Date(), new Date());
  }

  touchedAt(id: string): number {
    return statSync(this.folderOf(id)).mtimeMs;
  }

  /** Unless it is there already, has `fill` make a root at the given path. It appears whole or not at all. */
  async add(
    { id, env }: Pick<Image, "id" | "env">,
    draft: string,
    signal: AbortSignal,
    fill: (root: string) => Promise<void>,
  ): Promise<void> {
    const build = async (): Promise<void> => {
      if (this.has(id)) return;
      const folder = join(draft, "image");
      place(folder, [{ path: "/", mode: 0o711 }]);
      await fill(join(folder, "root"));
      writePrivateJson(join(folder, "image.json"), { env });
      await runTool("sync", ["-f", folder], { signal });
      if (!this.has(id)) renameSync(folder, this.folderOf(id));
    };
    // The work is done in one caller's draft, so each caller waits until it has ended, aborted or not.
    await this.#adding.join(id, new AbortController().signal, build, draft);
    this.touch(id);
  }

  /** The image is gone as soon as this is called. Only its files take time. */
  remove(id: string): Promise<void> {
    return this.withDraft(async (draft) => renameSync(this.folderOf(id), join(draft, "image")));
  }

  /** Gives `work` a private folder. Its lock tells it from one whose process has died. */
  async withDraft<T>(work: (draft: string) => Promise<T>): Promise<T> {
    const draft = join(this.#drafts, newId("rq"));
    mkdirSync(draft);
    const lock = openExclusive(join(draft, "lock"), "its folder was being cleared: try again");
    try {
      return await work(draft);
    } finally {
      // If this fails, a later sweep tries again.
      await this.removeFolder(draft).catch(() => {});
      lock.close();
    }
  }

  async sweepDrafts(): Promise<void> {
    for (const draft of readdirSync(this.#drafts).map((name) => join(this.#drafts, name))) {
      let lock: DatabaseSync;
      try {
        lock = openExclusive(join(draft, "lock"), "it is in use");
      } catch {
        continue;
      }
      await this.removeFolder(draft).finally(() => lock.close());
    }
  }

  async removeFolder(path: string): Promise<void> {
    await this.#launcher.call("remove", { path });
  }
}
