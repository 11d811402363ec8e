import type { Logger } from "pino";
import { sleep, Turns } from "../../protocol/async.ts";
import { messageOf, SandplaneError } from "../../protocol/errors.ts";
import type { Lifetime, SandboxReport, SandboxSpec } from "../../protocol/link.ts";
import { connectGuest, type Guest } from "./guest.ts";
import type { Guests } from "./guests.ts";
import { Run } from "./run.ts";
import type { SandboxRecord, Store } from "./store.ts";

/** Timers stand still while a host sleeps and overflow after 24 days, so long waits are taken in steps. */
const LONGEST_TIMER_MS = 60_000;
const LAST_OUTPUT_MS = 1000;

export interface SandboxContext {
  store: Store;
  guests: Guests;
  log: Logger;
  onRemoved(id: string): void;
}

export function sandboxReport({ id, generation, state, reason }: SandboxRecord): SandboxReport {
  return { id, generation, state, ...(reason && { reason }) };
}

function lifetime({ idleMs, expiresInMs }: Partial<Lifetime>): Partial<SandboxRecord> {
  return {
    ...(idleMs !== undefined && { idleMs }),
    ...(expiresInMs !== undefined && { expiresAt: expiresInMs === null ? null : Date.now() + expiresInMs }),
  };
}

/** One sandbox's life on this host. Its changes of state take turns, and each can be repeated. */
export class Sandbox {
  readonly #context: SandboxContext;
  readonly #turns = new Turns();
  #record: SandboxRecord;
  #run: Run | undefined;
  #timer: NodeJS.Timeout | undefined;
  #closed = false;

  constructor(record: SandboxRecord, context: SandboxContext) {
    this.#record = record;
    this.#context = context;
  }

  get record(): SandboxRecord {
    return this.#record;
  }

  get run(): Run | undefined {
    return this.#run;
  }

  async settled(): Promise<void> {
    while (this.#turns.busy) await this.#turns.take(() => {});
  }

  /** Carries on from where the last daemon left off. */
  adopt(runningExecs: string[]): Promise<void> {
    return this.#change(async () => {
      const { state, slot, reason = "" } = this.#record;
      if (state === "deleted") return this.#remove(reason);
      if (state === "stopped" || !slot) return this.#endRun();
      const guest = await connectGuest(this.#context.guests.slot(slot)).catch(() => undefined);
      if (guest) this.#begin(guest, runningExecs);
      else await this.#stop("it ended while its runner was down");
    });
  }

  start(spec: SandboxSpec): Promise<void> {
    return this.#change(async () => {
      const { guests } = this.#context;
      const { state, slot, generation, limits } = this.#record;
      if (state === "deleted") throw new SandplaneError("not_found", `sandbox ${spec.id} was deleted`);
      if (spec.generation <= generation) return;
      const guest = this.#run
        ? undefined
        : await (slot ? guests.launch(guests.slot(slot), limits) : guests.take(limits));
      const started = { state: "running", reason: undefined, slot: guest?.slot.id ?? slot } as const;
      try {
        this.#save({ ...started, generation: spec.generation, ...(generation === 0 && lifetime(spec)) });
      } catch (error) {
        if (guest) await (slot ? guests.destroy(guest.slot) : guests.discard(guest.slot));
        throw error;
      }
      if (guest) this.#begin(guest, []);
    });
  }

  update(change: Partial<Lifetime>): Promise<void> {
    return this.#change(() => this.#save(lifetime(change)));
  }

  /** With a generation, a later run is left alone. */
  stop(reason: string, generation?: number): Promise<void> {
    return this.#change(() => (this.#record.generation > (generation ?? Infinity) ? undefined : this.#stop(reason)));
  }

  delete(reason: string): Promise<void> {
    return this.#change(() => this.#remove(reason));
  }

  /** Lets go of the guest, which keeps running. */
  async close(): Promise<void> {
    await this.settled();
    this.#closed = true;
    clearTimeout(this.#timer);
    if (!this.#run) return;
    this.#run.ending = "detached";
    this.#run.peer.close("the daemon is stopping");
  }

  #change(work: () => void | Promise<void>): Promise<void> {
    return this.#turns.take(work).finally(() => this.#watch(0));
  }

  #inBackground(work: Promise<void>): void {
    work.catch((error) => this.#context.log.error({ sandboxId: this.#record.id, cause: messageOf(error) }, "failed"));
  }

  #save(change: Partial<SandboxRecord>): void {
    const record = { ...this.#record, ...change };
    this.#context.store.saveSandbox(record);
    this.#record = record;
  }

  #begin(guest: Guest, runningExecs: string[]): void {
    const run = new Run(guest, this.#record, runningExecs);
    this.#run = run;
    void guest.gone.then(() => {
      if (run.ending) return;
      this.#inBackground(this.#change(() => (this.#run === run ? this.#stop("its guest ended") : undefined)));
    });
  }

  async #endRun(): Promise<void> {
    const { guests } = this.#context;
    const run = this.#run;
    if (run && !run.peer.closed) run.ending = "killed";
    if (this.#record.slot) await guests.destroy(guests.slot(this.#record.slot));
    this.#run = undefined;
    // A slow reader can hold back an exec's last output, but must not hold back the sandbox.
    if (run?.execs.size) await Promise.race([Promise.all(run.execs.values()), sleep(LAST_OUTPUT_MS)]);
  }

  async #stop(reason: string): Promise<void> {
    if (this.#record.state !== "running") return;
    await this.#endRun();
    this.#save({ state: "stopped", reason });
  }

  async #remove(reason: string): Promise<void> {
    const { guests, onRemoved } = this.#context;
    await this.#endRun();
    const { slot, state } = this.#record;
    try {
      if (slot && state !== "deleted") this.#save({ state: "deleted", reason });
    } catch (error) {
      // A full disk must not stop what would free it.
      this.#context.log.warn({ cause: messageOf(error) }, "could not note a delete ahead");
    }
    if (slot) await guests.discard(guests.slot(slot));
    this.#save({ state: "deleted", reason: state === "deleted" ? this.#record.reason : reason, slot: null, env: {} });
    onRemoved(this.#record.id);
  }

  /** One timer serves both the TTL and the idle limit, so both hold while the control plane is out of reach. */
  #watch(idleForMs: number): void {
    clearTimeout(this.#timer);
    const { state, slot, expiresAt, idleMs } = this.#record;
    if (this.#closed || !slot) return;
    const untilExpiry = state === "deleted" ? LONGEST_TIMER_MS : (expiresAt ?? Infinity) - Date.now();
    const wait = Math.min(untilExpiry, this.#run && idleMs > 0 ? idleMs - idleForMs : Infinity);
    if (wait === Infinity) return;
    this.#timer = setTimeout(() => this.#inBackground(this.#check()), Math.max(50, Math.min(wait, LONGEST_TIMER_MS)));
  }

  async #check(): Promise<void> {
    const run = this.#run;
    const overdue = (): boolean =>
      this.#record.state === "deleted" || (this.#record.expiresAt ?? Infinity) <= Date.now();
    if (overdue()) return this.#change(() => (overdue() ? this.#remove("its ttlMs ran out") : undefined));
    const idleForMs = (await run?.idleForMs()) ?? 0;
    const { idleMs, generation } = this.#record;
    if (run === this.#run && idleMs > 0 && idleForMs >= idleMs) return this.stop("it was idle", generation);
    this.#watch(idleForMs);
  }
}
