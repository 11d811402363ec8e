import type { Logger } from "pino";
import { sleep, Turns } from "../../protocol/async.ts";
import { asSandplaneError, messageOf, SandplaneError } from "../../protocol/errors.ts";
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

/** Fills a new sandbox, whose guest is up, before it counts as started. */
export type Prepare = (run: Run) => Promise<void>;

export function sandboxReport({ id, generation, state, reason }: SandboxRecord): SandboxReport {
  return { id, generation, state, ...(reason && { reason: reason.slice(0, 1000).toWellFormed() }) };
}

export function gone({ id, reason, failure }: SandboxRecord): SandplaneError {
  return failure ? SandplaneError.from(failure) : new SandplaneError("not_found", `sandbox ${id} is gone: ${reason}`);
}

/** A seed's or an artifact's own error stays as it is. Others must not look like a cut link, which would be retried. */
function startFailure(cause: unknown): SandplaneError {
  const error = asSandplaneError(cause);
  const ours = ["internal", "disconnected", "sandbox_stopped"].includes(error.code);
  return ours ? new SandplaneError("start_failed", `the sandbox could not start: ${error.message}`) : error;
}

function lifetime({ idleMs, expiresInMs, onTtl }: Partial<Lifetime>): Partial<SandboxRecord> {
  return {
    ...(onTtl && { onTtl }),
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
  #preparing: Run | undefined;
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
      if (this.#record.generation === 0) return this.#remove("its runner restarted while filling it");
      if (state === "stopped" || !slot) return this.#endRun();
      const guest = await connectGuest(this.#context.guests.slot(slot)).catch(() => undefined);
      if (guest) this.#begin(guest, runningExecs);
      else await this.#stop("it ended while its runner was down");
    });
  }

  /** Also resumes a paused sandbox. */
  start(spec: SandboxSpec, prepare?: Prepare): Promise<void> {
    return this.#change(async () => {
      const { state, slot, generation } = this.#record;
      if (state === "deleted") throw gone(this.#record);
      if (spec.generation <= generation) return;
      try {
        if (this.#run) await this.#run.setPaused(false);
        else await this.#launch(generation === 0 ? prepare : undefined);
        this.#save({
          state: "running",
          reason: undefined,
          generation: spec.generation,
          ...(generation === 0 && lifetime(spec)),
        });
      } catch (error) {
        const failure = startFailure(error);
        if (slot) await (state === "stopped" ? this.#endRun() : this.#stop(failure.message));
        else await this.#remove(failure.message, failure);
        throw failure;
      }
    });
  }

  pause(reason: string): Promise<void> {
    return this.#change(() => this.#pause(reason));
  }

  update(change: Partial<Lifetime>): Promise<void> {
    return this.#change(() => this.#save(lifetime(change)));
  }

  /** With a generation, a later run is left alone. */
  stop(reason: string, generation?: number): Promise<void> {
    return this.#change(() => (this.#record.generation > (generation ?? Infinity) ? undefined : this.#stop(reason)));
  }

  delete(reason: string): Promise<void> {
    this.#preparing?.peer.close(reason);
    return this.#change(() => this.#remove(reason));
  }

  /** Filling a sandbox can take an hour, which a daemon that is stopping cannot wait for. */
  abandonPreparation(): void {
    this.#preparing?.peer.close("its runner was stopped");
  }

  /** Lets go of the guest, which keeps running. */
  async close(): Promise<void> {
    this.abandonPreparation();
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

  async #launch(prepare: Prepare | undefined): Promise<void> {
    const { guests } = this.#context;
    const { slot, limits } = this.#record;
    const guest = await (slot ? guests.launch(guests.slot(slot), limits) : guests.take(limits));
    this.#record = { ...this.#record, slot: guest.slot.id };
    const run = this.#begin(guest, []);
    if (!prepare) return;
    // Stored now, so that the next daemon removes the half-filled folders if this one dies.
    this.#save({});
    this.#preparing = run;
    await prepare(run).finally(() => {
      this.#preparing = undefined;
    });
  }

  async #pause(reason: string): Promise<void> {
    const run = this.#run;
    if (!run || this.#record.state !== "running") return;
    try {
      await run.setPaused(true);
      this.#save({ state: "paused", reason });
    } catch (error) {
      await run.setPaused(false);
      throw error;
    }
  }

  #begin(guest: Guest, runningExecs: string[]): Run {
    const run = new Run(guest, this.#record, runningExecs);
    this.#run = run;
    void guest.gone.then(() => {
      if (run.ending) return;
      this.#inBackground(this.#change(() => (this.#run === run ? this.#stop("its guest ended") : undefined)));
    });
    return run;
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
    if (this.#record.state !== "running" && this.#record.state !== "paused") return;
    await this.#endRun();
    this.#save({ state: "stopped", reason });
  }

  async #remove(reason: string, failure?: SandplaneError): Promise<void> {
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
    this.#save({
      state: "deleted",
      reason: state === "deleted" ? this.#record.reason : reason,
      slot: null,
      env: {},
      ...(failure && { failure: failure.toJSON() }),
    });
    onRemoved(this.#record.id);
  }

  /** One timer serves both the TTL and the idle limit, so both hold while the control plane is out of reach. */
  #watch(idleForMs: number): void {
    clearTimeout(this.#timer);
    const { state, slot, expiresAt, idleMs } = this.#record;
    if (this.#closed || !slot) return;
    const untilExpiry = state === "deleted" ? LONGEST_TIMER_MS : (expiresAt ?? Infinity) - Date.now();
    const wait = Math.min(untilExpiry, state === "running" && idleMs > 0 ? idleMs - idleForMs : Infinity);
    if (wait === Infinity) return;
    this.#timer = setTimeout(() => this.#inBackground(this.#check()), Math.max(50, Math.min(wait, LONGEST_TIMER_MS)));
  }

  async #expire(): Promise<void> {
    const reason = "its ttlMs ran out";
    if (this.#record.onTtl === "delete" || this.#record.state === "deleted") return this.#remove(reason);
    // It must stop running either way, and keep its files.
    await this.#pause(reason).catch(() => this.#stop(reason));
    this.#save({ expiresAt: null });
  }

  async #check(): Promise<void> {
    const run = this.#run;
    const overdue = (): boolean =>
      this.#record.state === "deleted" || (this.#record.expiresAt ?? Infinity) <= Date.now();
    if (overdue()) return this.#change(() => (overdue() ? this.#expire() : undefined));
    const idleForMs = (await run?.idleForMs()) ?? 0;
    const { idleMs, generation, state } = this.#record;
    if (state === "running" && !this.#turns.busy && idleMs > 0 && idleForMs >= idleMs)
      return this.stop("it was idle", generation);
    this.#watch(idleForMs);
  }
}
