import {
  type CpuAllowance,
  DAY_MS,
  floorTo,
  HOUR_MS,
  MOST_AMOUNT,
  USAGE_BATCH,
  type UsageEntry,
} from "../../../protocol/usage.ts";

export interface Entry extends UsageEntry {
  /** The key of its tenant's allowance. */
  account: string;
}

export interface Sealed {
  sequence: number;
  entries: Entry[];
}

/** All that must outlast the daemon. It is stored whole, so its parts always agree. */
export interface Books {
  /** By sandbox, how far its run's cpu counter has been entered. */
  marks: Record<string, number>;
  open: Record<string, Entry>;
  /** It is sent as it is until the hub has it. */
  sealed?: Sealed | undefined;
  sequence: number;
  allowances: Record<string, { limitMs: number; leftMs: number; resetsAt: number }>;
}

/** Adds up what has been used until the hub has it, and counts down each tenant's cpu budget meanwhile. */
export class Ledger {
  readonly books: Books;

  constructor(books: Books = { marks: {}, open: {}, sequence: 0, allowances: {} }) {
    this.books = books;
  }

  get isEmpty(): boolean {
    return !this.books.sealed && Object.keys(this.books.open).length === 0;
  }

  openCpuMs(account?: string): number {
    const entries = Object.values(this.books.open).filter((each) => (account ?? each.account) === each.account);
    return entries.reduce((sum, { cpuMs }) => sum + cpuMs, 0);
  }

  add(entry: Entry): void {
    if (entry.cpuMs + entry.memoryMbSeconds === 0) return;
    const key = `${entry.sandboxId} ${floorTo(HOUR_MS, entry.at)} ${entry.actor ?? ""}`;
    const { cpuMs = 0, memoryMbSeconds = 0 } = this.books.open[key] ?? {};
    this.books.open[key] = {
      ...entry,
      // It may be a guest's word, and the hub refuses a whole batch for one figure that is too large.
      cpuMs: Math.min(cpuMs + entry.cpuMs, MOST_AMOUNT),
      memoryMbSeconds: memoryMbSeconds + entry.memoryMbSeconds,
    };
    const allowance = this.#allowance(entry.account, entry.at);
    if (allowance) allowance.leftMs -= entry.cpuMs;
  }

  isSpent(account: string, now: number): boolean {
    return (this.#allowance(account, now)?.leftMs ?? Infinity) <= 0;
  }

  /** Takes a Worker's word, which is older than the hub's, only for a budget that is new here. */
  learn(account: string, allowance: CpuAllowance | undefined, now: number): void {
    if (allowance && allowance.limitMs !== this.books.allowances[account]?.limitMs)
      this.#allow(account, allowance, now);
  }

  /** The batch to send next. Its sequence follows the clock, and so rises even if the books were lost. */
  seal(now: number): Sealed | undefined {
    const { books } = this;
    if (books.sealed || this.isEmpty) return books.sealed;
    const taken = Object.entries(books.open).slice(0, USAGE_BATCH);
    for (const [key] of taken) delete books.open[key];
    books.sequence = Math.max(books.sequence + 1, now);
    books.sealed = { sequence: books.sequence, entries: taken.map(([, entry]) => entry) };
    return books.sealed;
  }

  acknowledge(allowances: Record<string, CpuAllowance>, now: number): void {
    const entries = this.books.sealed?.entries ?? [];
    for (const [account, own] of Map.groupBy(entries, ({ account }) => account)) {
      const allowance = own.map(({ sandboxId }) => allowances[sandboxId]).find(Boolean);
      if (allowance) this.#allow(account, allowance, now);
      else delete this.books.allowances[account];
    }
    this.books.sealed = undefined;
  }

  #allow(account: string, { limitMs, leftMs, resetsInMs }: CpuAllowance, now: number): void {
    this.books.allowances[account] = { limitMs, leftMs: leftMs - this.openCpuMs(account), resetsAt: now + resetsInMs };
  }

  #allowance(account: string, now: number): Books["allowances"][string] | undefined {
    const allowance = this.books.allowances[account];
    if (allowance && allowance.resetsAt <= now) {
      allowance.leftMs = allowance.limitMs;
      allowance.resetsAt += floorTo(DAY_MS, now - allowance.resetsAt) + DAY_MS;
    }
    return allowance;
  }
}
