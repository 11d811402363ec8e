import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import type { Logger } from "pino";
import type { SandboxLimits } from "../../protocol/api/sandboxes.ts";
import { withDeadline } from "../../protocol/async.ts";
import { messageOf, SandplaneError } from "../../protocol/errors.ts";
import { newId } from "../../protocol/ids.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { PROFILES } from "../../protocol/profiles.ts";
import type { Backend, Image, Shape } from "../backends/backend.ts";
import type { Launcher } from "../backends/launcher.ts";
import { Slot } from "../backends/slot.ts";
import { diskShortage } from "../backends/space.ts";
import { FairQueue } from "./fair-queue.ts";
import { connectGuest, type Guest } from "./guest.ts";

/** Long enough for the create that emptied a place to get its first result without competing for a core. */
const REFILL_DELAY_MS = 25;
const PARALLEL_LAUNCHES = availableParallelism() * 3;
const POOL_LIMITS = PROFILES.default.limits;

const makerFile = (slot: Slot): string => join(slot.path, "isolation");

export interface GuestsOptions {
  base: string;
  backend: Backend;
  launcher: Launcher;
  /** What guests are started ahead on. */
  image: Image;
  systemImage: Image;
  poolSize: number;
  log: Logger;
}

/** Starts and ends guests, and keeps a few started ahead. A guest serves one sandbox, and is never reused. */
export class Guests {
  readonly #options: GuestsOptions;
  readonly #pool: Guest[] = [];
  readonly #launches = new FairQueue(PARALLEL_LAUNCHES);
  #refillTimer: NodeJS.Timeout | undefined;
  #refilling: Promise<void> | undefined;
  #closed = false;
  onLaunch: ((outcome: "ok" | "failed", durationMs: number) => void) | undefined;

  constructor(options: GuestsOptions) {
    this.#options = options;
  }

  get pooled(): number {
    return this.#pool.length;
  }

  slot(id: string): Slot {
    return new Slot(this.#options.base, id);
  }

  /** For the runner's own work, which needs the host's programs whatever the default image holds. */
  takeOwn(limits: SandboxLimits): Promise<Guest> {
    return this.take(this.#plain(limits, this.#options.systemImage));
  }

  /** The shape of most sandboxes, which is what the pool holds. */
  #plain(limits: SandboxLimits, image: Image = this.#options.image): Shape {
    return { limits, image, readOnlyRoot: true, readOnlyWorkspace: false, allowRoot: false, mounts: [] };
  }

  /** Runs a command in a real sandbox, on the one image whose faults would be the host's. */
  async probe(): Promise<void> {
    const { image, systemImage, poolSize } = this.#options;
    const guest = await this.#startAhead(systemImage);
    if (poolSize > 0 && image === systemImage) this.#pool.push(guest);
    else await this.discard(guest.slot);
  }

  /** A guest on a new slot. */
  async take(shape: Shape, tenantId?: string): Promise<Guest> {
    const { limits } = shape;
    const shortage = diskShortage(this.#options.base);
    if (shortage) throw new SandplaneError("no_runner", shortage);
    this.#refillSoon();
    if (!this.#options.backend.canResize(POOL_LIMITS, limits) || !isDeepStrictEqual(shape, this.#plain(limits)))
      return this.#launchNew(shape, tenantId);
    for (let guest = this.#pool.shift(); guest; guest = this.#pool.shift()) {
      try {
        if (guest.peer.closed) throw new Error("it has gone");
        if (!isDeepStrictEqual(limits, POOL_LIMITS)) await this.#options.backend.setLimits(guest.slot, limits);
        return guest;
      } catch (error) {
        this.#options.log.warn({ cause: messageOf(error) }, "a guest from the pool could not be used");
        await this.discard(guest.slot);
      }
    }
    return this.#launchNew(shape, tenantId);
  }

  /** A guest on a slot that may already hold files. */
  async launch(slot: Slot, shape: Shape, tenantId = ""): Promise<Guest> {
    await this.#options.backend.prepareImage?.(shape);
    // In a burst, taking turns gets the first sandboxes working sooner, and the last no later.
    return this.#launches.run(tenantId, () => this.#launchNow(slot, shape));
  }

  async #launchNow(slot: Slot, shape: Shape): Promise<Guest> {
    const since = performance.now();
    try {
      await this.destroy(slot);
      const { startMs = LIMITS.startMs } = this.#options.backend;
      const late = (): Error => new Error(`the guest did not start within ${startMs} ms`);
      await withDeadline(this.#options.backend.launch(slot, shape), startMs, late);
      if (!existsSync(makerFile(slot))) writeFileSync(makerFile(slot), this.#options.backend.isolation);
      const guest = await this.connect(slot);
      this.onLaunch?.("ok", performance.now() - since);
      return guest;
    } catch (error) {
      this.onLaunch?.("failed", performance.now() - since);
      await this.destroy(slot);
      throw error;
    }
  }

  connect(slot: Slot): Promise<Guest> {
    return this.#options.backend.connect?.(slot) ?? connectGuest(slot);
  }

  async destroy(slot: Slot): Promise<void> {
    if (!this.#isForeign(slot)) return this.#options.backend.destroy(slot);
    // It fails if the guest has gone, and also when it goes.
    await connectGuest(slot)
      .then(({ peer }) => peer.request("guest.exit", null))
      .catch(() => {});
  }

  /** Removes the files too. */
  async discard(slot: Slot): Promise<void> {
    await this.destroy(slot);
    if (!this.#isForeign(slot)) await this.#options.backend.remove?.(slot);
    await this.#options.launcher.call("remove", { path: slot.path });
  }

  /** Clears what an earlier daemon left that belongs to no sandbox, and starts filling the pool. */
  async sweep(inUse: Set<string>): Promise<void> {
    const slots = Slot.all(this.#options.base);
    for (const slot of slots.filter(({ id }) => !inUse.has(id) && !this.#pool.some(({ slot }) => slot.id === id))) {
      await this.destroy(slot);
      if (await this.#options.backend.isEmpty(slot)) await this.discard(slot);
      else this.#options.log.warn({ path: slot.path }, "keeping files that belong to no known sandbox");
    }
    await this.#options.backend.tidy?.(Slot.all(this.#options.base));
    this.#refillSoon();
  }

  async close(): Promise<void> {
    this.#closed = true;
    clearTimeout(this.#refillTimer);
    await this.#refilling;
    await Promise.all(this.#pool.splice(0).map(({ slot }) => this.discard(slot)));
  }

  /** Only the backend that made a slot understands what it noted there. */
  #isForeign(slot: Slot): boolean {
    const maker = existsSync(makerFile(slot)) && readFileSync(makerFile(slot), "utf8");
    return Boolean(maker) && maker !== this.#options.backend.isolation;
  }

  async #launchNew(shape: Shape, tenantId?: string): Promise<Guest> {
    const slot = this.slot(newId("sl"));
    try {
      return await this.launch(slot, shape, tenantId);
    } catch (error) {
      await this.discard(slot);
      throw error;
    }
  }

  /** Its first exec loads and compiles what later ones need. */
  async #startAhead(image: Image = this.#options.image): Promise<Guest> {
    const guest = await this.#launchNew(this.#plain(POOL_LIMITS, image));
    try {
      await guest.peer.request("guest.configure", { limits: POOL_LIMITS, keep: [] });
      const process = { command: "echo", openStdin: false, timeoutMs: LIMITS.startMs };
      const { end } = (await guest.peer.request("exec.start", { id: "probe", process })).result;
      // Another image may have no shell, and still run an argv.
      if ((end.reason === "exited" && end.exitCode === 0) || image !== this.#options.systemImage) return guest;
      throw new Error(`a test command ended as ${JSON.stringify(end)}`);
    } catch (error) {
      await this.discard(guest.slot);
      throw error;
    }
  }

  #refillSoon(): void {
    clearTimeout(this.#refillTimer);
    if (this.#closed || this.#options.poolSize === 0) return;
    this.#refillTimer = setTimeout(() => {
      this.#refilling ??= this.#refill().finally(() => {
        this.#refilling = undefined;
      });
    }, REFILL_DELAY_MS);
  }

  async #refill(): Promise<void> {
    try {
      while (!this.#closed && this.#pool.length < this.#options.poolSize && !diskShortage(this.#options.base)) {
        if (this.#launches.busy) return this.#refillSoon();
        this.#pool.push(await this.#startAhead());
      }
    } catch (error) {
      this.#options.log.warn({ cause: messageOf(error) }, "could not start a guest ahead");
    }
  }
}
