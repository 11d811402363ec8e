import type { SandboxLimits } from "../../protocol/api/sandboxes.ts";
import { Turns, withDeadline } from "../../protocol/async.ts";
import type { GuestMethods } from "../../protocol/guest.ts";
import { newId } from "../../protocol/ids.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Peer } from "../../protocol/peer.ts";
import type { Slot } from "../backends/slot.ts";
import type { Guest } from "./guest.ts";
import type { SandboxRecord } from "./store.ts";

const FORGET_DELAY_MS = 200;
/** The call that a start or a touch is for is still on its way, so the idle time does not count yet. */
const FIRST_CALL_MS = 2000;
const ANSWER_MS = 10_000;

/** One stretch of a sandbox's life with a guest: what is using it, and since when nothing has. */
export class Run {
  readonly peer: Peer<GuestMethods>;
  readonly slot: Slot;
  readonly limits: SandboxLimits;
  /** Aborts when the guest has gone. */
  readonly signal: AbortSignal;
  /** Companions add to it. */
  readonly env: Record<string, string>;
  /** Settles once its companions have begun. */
  ready: Promise<unknown> = Promise.resolve();
  readonly execs = new Map<string, Promise<unknown>>();
  /** Each holds a copy of the files on the runner's disk, so they take turns. */
  readonly snapshots = new Turns();
  /** Set when the daemon ends the run on purpose. A detached guest lives on for the next daemon. */
  ending: "killed" | "detached" | undefined;
  #users = 0;
  #lastUsedAt = performance.now() + FIRST_CALL_MS;
  #stored: string[] = [];

  constructor(guest: Guest, { limits, env, state }: SandboxRecord, runningExecs: string[]) {
    this.peer = guest.peer;
    this.slot = guest.slot;
    this.limits = limits;
    this.env = env;
    const gone = new AbortController();
    this.signal = gone.signal;
    void guest.gone.then((reason) => gone.abort(reason));
    // Calls are served in order, so nothing has to wait for this one.
    this.#tell("guest.configure", { limits, keep: runningExecs, paused: state === "paused" });
  }

  /** Keeps the sandbox from idling while the work lasts. */
  async use<T>(work: Promise<T>): Promise<T> {
    this.#users++;
    try {
      return await work;
    } finally {
      this.#users--;
      this.#lastUsedAt = performance.now();
    }
  }

  /** Long work. Its signal aborts when the guest has gone, or when the control plane has given up on it. */
  async job<T>(work: (signal: AbortSignal) => Promise<T>): Promise<T> {
    const overdue = new AbortController();
    const timer = setTimeout(() => overdue.abort(new Error("it took too long")), LIMITS.prepareMs).unref();
    return this.use(work(AbortSignal.any([this.signal, overdue.signal]))).finally(() => clearTimeout(timer));
  }

  expectCall(): void {
    this.#lastUsedAt = performance.now() + FIRST_CALL_MS;
  }

  /** `stored` says, once the exec has ended, whether the guest may forget it. */
  track(id: string, stored: Promise<boolean>): void {
    const done = this.use(stored).then((forget) => {
      this.execs.delete(id);
      if (!forget || this.#stored.push(id) > 1) return;
      setTimeout(() => this.#tell("exec.forget", { ids: this.#stored.splice(0) }), FORGET_DELAY_MS).unref();
    });
    this.execs.set(id, done);
  }

  async setPaused(paused: boolean): Promise<void> {
    const late = (): Error => new Error("the guest did not answer");
    await this.use(withDeadline(this.peer.request("guest.setPaused", { paused }), LIMITS.startMs, late));
  }

  kill(id: string): void {
    this.#tell("exec.kill", { id, signal: "SIGKILL", killId: newId("rq") });
  }

  /** How long there has been no call, stream or process. Only the guest knows of processes left in the background. */
  async idleForMs(): Promise<number> {
    const unusedMs = (): number => (this.#users > 0 ? 0 : performance.now() - this.#lastUsedAt);
    if (unusedMs() <= 0) return 0;
    const answer = withDeadline(this.peer.request("guest.quietMs", null), ANSWER_MS, () => new Error("no answer"));
    const quietMs = await answer.then(
      ({ result }) => Number(result) || 0,
      () => 0,
    );
    return Math.max(0, Math.min(quietMs, unusedMs()));
  }

  #tell<Name extends keyof GuestMethods>(method: Name, params: GuestMethods[Name]["params"]): void {
    if (!this.peer.closed) this.peer.open(method, params);
  }
}
