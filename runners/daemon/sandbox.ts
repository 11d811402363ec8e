import { isDeepStrictEqual } from "node:util";
import type { Logger } from "pino";
import type { RegistryLogin } from "../../protocol/api/images.ts";
import type { Network } from "../../protocol/api/network.ts";
import { sleep, Turns } from "../../protocol/async.ts";
import { messageOf, type SandplaneError } from "../../protocol/errors.ts";
import { SYSTEM_IMAGE } from "../../protocol/images.ts";
import type { Lifetime, SandboxSpec } from "../../protocol/link.ts";
import type { Guest } from "./guest.ts";
import type { Guests } from "./guests.ts";
import { idleLeftMs, isOverdue, lifetime, nextCheckMs } from "./lifetime.ts";
import { Run } from "./run.ts";
import { gone, startFailure } from "./sandbox-record.ts";
import type { Companion } from "./services.ts";
import type { Shapes } from "./shapes.ts";
import type { SandboxRecord, Store } from "./store.ts";

const LAST_OUTPUT_MS = 1000;

export interface SandboxContext {
  store: Store;
  guests: Guests;
  shapes: Shapes;
  companions: Companion[];
  log: Logger;
  onRemoved(id: string): void;
}

/** What only a sandbox's first start needs. */
export interface Prepare {
  login?: RegistryLogin | undefined;
  /** A fork has the very image of its source, whatever that one's name means by now. */
  imageId?: string | undefined;
  /** Fills it, once its guest is up, before it counts as started. */
  fill?: ((run: Run, signal: AbortSignal) => Promise<void>) | undefined;
}

/** One sandbox's life on this host. Its changes of state take turns, and each can be repeated. */
export class Sandbox {
  readonly #context: SandboxContext;
  readonly #turns = new Turns();
  readonly #filling = new AbortController();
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
    // An adopted run gets ready outside any turn, because that may need the control plane.
    await this.#run?.ready.catch(() => {});
    await this.#turns.settled();
  }

  /** Carries on from where the last daemon left off. */
  adopt(runningExecs: string[]): Promise<void> {
    return this.#change(async () => {
      const { state, slot, reason = "" } = this.#record;
      if (state === "deleted") return this.#remove(reason);
      if (this.#record.generation === 0) {
        const failure = startFailure("its runner restarted while filling it");
        return this.#remove(failure.message, failure);
      }
      if (state === "stopped" || !slot) return this.#endRun();
      if (!this.#context.shapes.owns(this.#record)) return this.#stop("its runner has changed to another backend");
      const guest = await this.#context.guests.connect(this.#context.guests.slot(slot)).catch(() => undefined);
      if (guest)
        this.#inBackground(
          this.#begin(guest, runningExecs).ready.then(
            () => {},
            (error) => this.stop(messageOf(error), this.#record.generation),
          ),
        );
      else await this.#stop("it ended while its runner was down");
    });
  }

  /** Also resumes a paused sandbox. */
  start(spec: SandboxSpec, prepare?: Prepare): Promise<void> {
    return this.#change(async () => {
      const { state, slot, generation } = this.#record;
      if (state === "deleted") throw gone(this.#record);
      if (spec.generation <= generation) return;
      // The TTL counts from the create, as it does in the record, however long the filling takes.
      const times = generation === 0 ? lifetime(spec) : {};
      try {
        if (this.#run) await this.#run.setPaused(false);
        else await this.#launch(generation === 0 ? prepare : undefined);
        this.#save({ state: "running", reason: undefined, generation: spec.generation, ...times });
        await this.#tellCompanions();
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

  update({ network, ...change }: Partial<Lifetime> & { network?: Network | undefined }): Promise<void> {
    return this.#change(async () => {
      const before = this.#record;
      this.#save({ ...lifetime(change), ...(network && { network }) });
      if (!network) return;
      await this.#tellCompanions().catch(async (error) => {
        // The control plane keeps the old rule after a failure, so the runner must too.
        this.#save(before);
        await this.#tellCompanions();
        throw error;
      });
    });
  }

  /** With a generation, a later run is left alone. */
  stop(reason: string, generation?: number): Promise<void> {
    return this.#change(() => (this.#record.generation > (generation ?? Infinity) ? undefined : this.#stop(reason)));
  }

  delete(reason: string): Promise<void> {
    this.abandonFilling(reason);
    return this.#change(() => this.#remove(reason));
  }

  /** Filling a sandbox can take an hour, which neither a delete nor a daemon that is stopping can wait for. */
  abandonFilling(reason: string): void {
    this.#filling.abort(new Error(reason));
  }

  /** Lets go of the guest, which keeps running. */
  async close(): Promise<void> {
    await this.#turns.settled();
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

  async #launch({ login, imageId = this.#record.imageId, fill }: Prepare = {}): Promise<void> {
    const { guests, shapes } = this.#context;
    const { signal } = this.#filling;
    const shape = await shapes.of({ ...this.#record, imageId }, signal, login);
    const pinned = this.#record.setup.image === SYSTEM_IMAGE ? undefined : shape.image.id;
    this.#record = { ...this.#record, imageId: pinned };
    const { slot, tenantId } = this.#record;
    // Filling must not write into the host's files, and must be able to write to the workspace.
    const first = fill ? { ...shape, readOnlyWorkspace: false, mounts: [] } : shape;
    const guest = await (slot ? guests.launch(guests.slot(slot), shape, tenantId) : guests.take(first, tenantId));
    this.#record = { ...this.#record, slot: guest.slot.id };
    const run = this.#begin(guest, []);
    await run.ready;
    if (!fill) return;
    // Stored now, so that the next daemon removes the half-filled folders if this one dies.
    this.#save({});
    signal.throwIfAborted();
    const abandon = (): void => run.peer.close(messageOf(signal.reason));
    signal.addEventListener("abort", abandon);
    await run.job((ended) => fill(run, ended)).finally(() => signal.removeEventListener("abort", abandon));
    if (isDeepStrictEqual(first, shape)) return;
    await this.#endRun();
    await this.#launch();
  }

  async #pause(reason: string): Promise<void> {
    const run = this.#run;
    if (!run || this.#record.state !== "running") return;
    try {
      await run.setPaused(true);
      this.#save({ state: "paused", reason });
      await this.#tellCompanions();
    } catch (error) {
      await run.setPaused(false);
      throw error;
    }
  }

  #begin(guest: Guest, runningExecs: string[]): Run {
    const env = { ...this.#context.shapes.imageEnv(this.#record), ...this.#record.env };
    const run = new Run(guest, { ...this.#record, env }, runningExecs);
    this.#run = run;
    run.ready = Promise.all(this.#context.companions.map(async (each) => each.begin(run, this.#record)));
    void guest.gone.then(() => {
      if (run.ending) return;
      this.#inBackground(this.#change(() => (this.#run === run ? this.#stop("its guest ended") : undefined)));
    });
    return run;
  }

  async #tellCompanions(): Promise<void> {
    const run = this.#run;
    if (run) await Promise.all(this.#context.companions.map((each) => each.change?.(run, this.#record)));
  }

  async #endRun(): Promise<void> {
    const { guests, companions } = this.#context;
    const run = this.#run;
    if (run)
      await Promise.race([Promise.allSettled(companions.map(async (each) => each.end?.(run))), sleep(LAST_OUTPUT_MS)]);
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
    const wait = this.#closed ? undefined : nextCheckMs(this.#record, idleForMs);
    if (wait !== undefined) this.#timer = setTimeout(() => this.#inBackground(this.#check()), wait);
  }

  async #expire(): Promise<void> {
    const reason = "its ttlMs ran out";
    if (this.#record.onTtl === "delete" || this.#record.state === "deleted") return this.#remove(reason);
    // It must stop running either way, and keep its files.
    await this.#pause(reason).catch(() => this.#stop(reason));
    this.#save({ expiresAt: null });
  }

  async #check(): Promise<void> {
    if (isOverdue(this.#record)) return this.#change(() => (isOverdue(this.#record) ? this.#expire() : undefined));
    const idleForMs = (await this.#run?.idleForMs()) ?? 0;
    if (this.#turns.busy || idleLeftMs(this.#record, idleForMs) > 0) return this.#watch(idleForMs);
    return this.stop("it was idle", this.#record.generation);
  }
}
