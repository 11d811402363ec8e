import { existsSync, lstatSync, readdirSync, readFileSync, renameSync, statSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { Turns } from "../../../../protocol/async.ts";
import { hasCode, messageOf, SandplaneError } from "../../../../protocol/errors.ts";
import { ARTIFACTS } from "../../../../protocol/guest.ts";
import { LIMITS } from "../../../../protocol/limits.ts";
import type { Peer } from "../../../../protocol/peer.ts";
import { fingerprint } from "../../../daemon/images/tree.ts";
import type { CheckedMount } from "../../backend.ts";
import type { Slot } from "../../slot.ts";
import { Folder, identityOf, type Place } from "./folder.ts";
import { type Agreed, merge } from "./merge.ts";
import type { SyncLimits } from "./side.ts";
import { type FolderMethods, RemoteFolder } from "./wire.ts";

/** A mount, as the slot's note keeps it. */
export interface Pair {
  target: string;
  writable: boolean;
  host: Omit<Place, keyof SyncLimits>;
  sandbox: Omit<Place, keyof SyncLimits>;
}

export function pairOf({ path, target, mode, isFolder, device, inode }: CheckedMount): Pair {
  const checked = `${device}:${inode}`;
  if (isFolder)
    return { target, writable: mode === "rw", host: { path, identity: checked }, sandbox: { path: target } };
  // Writing it back safely would take a draft beside it, which is outside the mount.
  if (mode === "rw")
    throw new SandplaneError(
      "not_supported",
      `the e2b backend mounts a single file only ro: mount the folder of ${path}`,
    );
  const identity = identityOf(statSync(dirname(path), { bigint: true }));
  if (identityOf(lstatSync(path, { bigint: true })) !== checked) throw new Error(`${path} is not what was checked`);
  const host = { path: dirname(path), only: basename(path), identity };
  return { target, writable: false, host, sandbox: { path: dirname(target), only: basename(target) } };
}

/** Keeps one sandbox's mounts and artifacts in step with the host's. */
export class Mounts {
  readonly #slot: Slot;
  readonly #pairs: Pair[];
  readonly #limits: SyncLimits;
  readonly #dial: () => Promise<Peer<FolderMethods>>;
  readonly #turns = new Turns();
  readonly #remotes = new Map<string, RemoteFolder>();
  #peer: Peer<FolderMethods> | undefined;
  #next: Promise<void> | undefined;
  #closed = false;

  constructor(slot: Slot, pairs: Pair[], limits: SyncLimits, dial: () => Promise<Peer<FolderMethods>>) {
    this.#slot = slot;
    this.#pairs = pairs;
    this.#limits = { syncMb: limits.syncMb, syncFiles: limits.syncFiles };
    this.#dial = dial;
  }

  get any(): boolean {
    return this.#all().length > 0;
  }

  /** Resolves after a sync that began no earlier than this call. */
  sync(): Promise<void> {
    // The last sync follows, and covers it.
    if (this.#closed) return Promise.resolve();
    this.#next ??= this.#turns.take(() => {
      this.#next = undefined;
      return this.#syncEach(this.#all());
    });
    return this.#next;
  }

  /** The last sync, which leaves out the artifacts. */
  bringBack(): Promise<void> {
    return this.#turns.take(() => this.#syncEach(this.#pairs));
  }

  async close(): Promise<void> {
    this.#closed = true;
    await this.#turns.take(() => this.#peer?.close("the sandbox's run has ended"));
  }

  #all(): Pair[] {
    const path = this.#slot.artifactsFolder;
    if (!existsSync(path) || readdirSync(path).length === 0) return this.#pairs;
    const host = { path, identity: identityOf(statSync(path, { bigint: true })) };
    return [...this.#pairs, { target: ARTIFACTS, writable: false, host, sandbox: { path: ARTIFACTS } }];
  }

  /** One mount's trouble does not hold back the others. */
  async #syncEach(pairs: Pair[]): Promise<void> {
    const failures: SandplaneError[] = [];
    for (const pair of pairs) {
      await this.#syncOne(pair).catch((error) => {
        const message = `the mount at ${pair.target} was not synced: ${messageOf(error).slice(0, 600)}`;
        failures.push(new SandplaneError(hasCode(error, "too_large") ? "too_large" : "conflict", message));
      });
    }
    if (failures[0]) throw failures[0];
  }

  async #syncOne({ target, writable, host, sandbox }: Pair): Promise<void> {
    if (!this.#peer || this.#peer.closed) {
      this.#peer = await this.#dial();
      this.#remotes.clear();
    }
    const peer = this.#peer;
    const remote = this.#remotes.get(target) ?? new RemoteFolder(peer, { ...sandbox, ...this.#limits });
    this.#remotes.set(target, remote);
    const file = join(this.#slot.path, `synced-${fingerprint([target, host.identity])}.json`);
    const before = existsSync(file) ? readFileSync(file, "utf8") : "[]";
    const agreed: Agreed = new Map(JSON.parse(before));
    const sides = { host: new Folder({ ...host, ...this.#limits }), sandbox: remote };
    const timer = setTimeout(() => peer.close("it took too long"), LIMITS.remoteStartMs);
    try {
      await merge(sides, agreed, writable);
    } finally {
      clearTimeout(timer);
      const after = JSON.stringify([...agreed]);
      if (after !== before) {
        writeFileSync(`${file}.new`, after, { flush: true });
        renameSync(`${file}.new`, file);
      }
    }
  }
}
