import { addAbortListener } from "node:events";
import { mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Logger } from "pino";
import type { SandboxLimits } from "../../../protocol/api/sandboxes.ts";
import { messageOf } from "../../../protocol/errors.ts";
import type { GuestMethods } from "../../../protocol/guest.ts";
import type { Peer } from "../../../protocol/peer.ts";
import type { Guests } from "../guests.ts";

/** Guests that do one job and are thrown away. Each is noted on disk, so that none outlasts a daemon that dies. */
export class ScratchGuests {
  readonly #folder: string;
  readonly #guests: Guests;
  readonly #log: Logger;
  readonly #busy = new Set<string>();

  constructor(base: string, guests: Guests, log: Logger) {
    this.#folder = join(base, "scratch");
    this.#guests = guests;
    this.#log = log;
    mkdirSync(this.#folder, { recursive: true });
  }

  /** When the signal aborts, every call to the guest fails. */
  async use<T>(limits: SandboxLimits, signal: AbortSignal, work: (peer: Peer<GuestMethods>) => Promise<T>): Promise<T> {
    signal.throwIfAborted();
    const { peer, slot } = await this.#guests.takeOwn(limits);
    const listener = addAbortListener(signal, () => peer.close(messageOf(signal.reason)));
    this.#busy.add(slot.id);
    try {
      writeFileSync(join(this.#folder, slot.id), "");
      await peer.request("guest.configure", { limits, keep: [] });
      return await work(peer);
    } finally {
      listener[Symbol.dispose]();
      peer.close("its work is done");
      // Removing many files is slow, and nobody needs to wait for it.
      void this.#discard(slot.id);
    }
  }

  /** Removes what earlier daemons left, and what could not be removed before. */
  sweep(): void {
    for (const id of readdirSync(this.#folder)) if (!this.#busy.has(id)) void this.#discard(id);
  }

  async #discard(id: string): Promise<void> {
    this.#busy.add(id);
    try {
      await this.#guests.discard(this.#guests.slot(id));
      rmSync(join(this.#folder, id), { force: true });
    } catch (error) {
      this.#log.warn({ slot: id, cause: messageOf(error) }, "could not remove a clone's guest");
    } finally {
      this.#busy.delete(id);
    }
  }
}
