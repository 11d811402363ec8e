import { withDeadline } from "../../../protocol/async.ts";
import { type CpuAllowance, Reading } from "../../../protocol/usage.ts";
import { CgroupCounters } from "../../backends/cgroup-counters.ts";
import type { Run } from "../run.ts";
import type { SandboxRecord } from "../store.ts";
import { Claims } from "./claims.ts";
import type { Ledger } from "./ledger.ts";

export const MiB = 2 ** 20;
const ANSWER_MS = 900;
/** Past its tenant's budget a run may use this much more, so that processes which only wait are left alone. */
const OVERDRAFT_MS = 100;
/** In cpus. Below it, a sandbox does not count as competing for them. */
const BUSY = 0.02;

const meters = new WeakMap<Run, Meter>();

export function meterOf(run: Run): Meter | undefined {
  return meters.get(run);
}

/** Enters what one run uses in the ledger. */
export class Meter {
  readonly sandboxId: string;
  /** Its tenant, which the records of an earlier release lack. */
  readonly account: string;
  /** Whether it has had a process since the last sample. Otherwise there is nothing to measure. */
  active: boolean;
  busy = false;
  readonly #run: Run;
  readonly #ledger: Ledger;
  readonly #onActive: () => void;
  readonly #claims = new Claims();
  #counters: CgroupCounters | null | undefined;
  #sampledAt = performance.now();
  #memoryBytes = 0;
  #overdraftMs = 0;
  #closed = false;

  constructor(run: Run, record: SandboxRecord, ledger: Ledger, onActive: () => void) {
    this.sandboxId = record.id;
    this.account = record.tenantId || record.id;
    this.#run = run;
    this.#ledger = ledger;
    this.#onActive = onActive;
    // A new run's record is still that of a stopped sandbox. An adopted one's counter goes on from its mark.
    this.active = record.state !== "stopped";
    if (!this.active) delete ledger.books.marks[record.id];
    meters.set(run, this);
  }

  /** Looked for at the first use, which no create waits for. */
  get counters(): CgroupCounters | null {
    if (this.#counters === undefined) this.#counters = CgroupCounters.of(this.#run.slot) ?? null;
    return this.#counters;
  }

  get overdrawn(): boolean {
    return this.#overdraftMs > OVERDRAFT_MS && this.#ledger.isSpent(this.account, Date.now());
  }

  execStarted(id: string, actor: string | undefined, allowance: CpuAllowance | undefined): void {
    this.#claims.started(id, actor);
    this.#ledger.learn(this.account, allowance, Date.now());
    if (this.active) return;
    this.#enterMemory(this.#memoryBytes);
    this.active = true;
    this.#onActive();
  }

  execEnded(id: string, cpuMs: number): void {
    this.#claims.ended(id, cpuMs);
  }

  async read(): Promise<Reading> {
    if (this.counters) return this.counters.read();
    const late = (): Error => new Error("the guest did not answer");
    return Reading.parse((await withDeadline(this.#run.peer.request("usage.read", null), ANSWER_MS, late)).result);
  }

  /** One that fails loses no cpu time, for the next has it. */
  async sample(): Promise<void> {
    const hadExecs = this.#claims.running > 0;
    const reading = await this.read().catch(() => undefined);
    if (!reading || this.#closed) return;
    const { marks } = this.#ledger.books;
    const mark = marks[this.sandboxId] ?? 0;
    const usedMs = Math.max(0, reading.cpuMs - mark);
    marks[this.sandboxId] = mark + usedMs;
    this.busy = reading.pids > 0 && usedMs > (performance.now() - this.#sampledAt) * BUSY;
    for (const [actor, cpuMs] of this.#claims.divide(usedMs)) this.#enter({ actor, cpuMs, memoryMbSeconds: 0 });
    this.#enterMemory(reading.memoryBytes);
    const overdrawing = reading.pids > 0 && this.#ledger.isSpent(this.account, Date.now());
    this.#overdraftMs = overdrawing ? this.#overdraftMs + usedMs : 0;
    this.active = reading.pids > 0 || hadExecs || this.#claims.running > 0;
  }

  async close(): Promise<void> {
    if (this.active || this.counters) await this.sample();
    this.#closed = true;
    delete this.#ledger.books.marks[this.sandboxId];
  }

  #enterMemory(bytes: number): void {
    const now = performance.now();
    const memoryMbSeconds = ((this.#memoryBytes + bytes) / 2 / MiB) * ((now - this.#sampledAt) / 1000);
    if (this.active) this.#enter({ cpuMs: 0, memoryMbSeconds });
    this.#sampledAt = now;
    this.#memoryBytes = bytes;
  }

  #enter(used: { actor?: string | undefined; cpuMs: number; memoryMbSeconds: number }): void {
    this.#ledger.add({ sandboxId: this.sandboxId, account: this.account, at: Date.now(), ...used });
  }
}
