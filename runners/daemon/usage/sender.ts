import { withDeadline } from "../../../protocol/async.ts";
import { SandplaneError } from "../../../protocol/errors.ts";
import { SLOWEST_REPORT_MS, USAGE_BATCH } from "../../../protocol/usage.ts";
import type { Services } from "../services.ts";
import type { Ledger } from "./ledger.ts";

const REPORT_MS = 10_000;
/** Less cpu time than this is not worth waking the hub for. */
const NOTABLE_CPU_MS = 1000;
const ANSWER_MS = 5000;

/** Keeps the ledger in the journal, and sends its batches to the hub. */
export class Sender {
  readonly #ledger: Ledger;
  readonly #services: Services;
  #sentAt = performance.now();
  #saved: string;
  #spentAccounts = 0;
  #closed = false;

  constructor(ledger: Ledger, services: Services) {
    this.#ledger = ledger;
    this.#services = services;
    this.#saved = JSON.stringify(ledger.books);
  }

  isDue(): boolean {
    const { sealed, allowances } = this.#ledger.books;
    const before = this.#spentAccounts;
    this.#spentAccounts = Object.values(allowances).filter(({ leftMs }) => leftMs <= 0).length;
    // Workers refuse new execs only once the record shows the budget as spent.
    if (this.#spentAccounts > before) return true;
    const notable = sealed !== undefined || this.#ledger.openCpuMs() >= NOTABLE_CPU_MS;
    return performance.now() - this.#sentAt >= (notable ? REPORT_MS : SLOWEST_REPORT_MS);
  }

  save(): void {
    const books = JSON.stringify(this.#ledger.books);
    if (this.#closed || books === this.#saved) return;
    this.#services.store.saveBooks(books);
    this.#saved = books;
  }

  /** Sends what the ledger holds now. One call at a time. */
  async send(): Promise<void> {
    const { uplink, store } = this.#services;
    const { sealed, open } = this.#ledger.books;
    const away = (): Error => new SandplaneError("disconnected", "the hub did not answer");
    for (let left = Number(Boolean(sealed)) + Math.ceil(Object.keys(open).length / USAGE_BATCH); left > 0; left--) {
      if (!uplink.isConnected) throw away();
      const batch = this.#ledger.seal(Date.now());
      if (!batch) break;
      this.#sentAt = performance.now();
      // If a power loss undid the sealing, the same use would be sent again as another batch.
      this.save();
      await store.sync();
      const answer = uplink.request("usage", { ...batch, sentAt: Date.now() });
      this.#ledger.acknowledge(await withDeadline(answer, ANSWER_MS, away), Date.now());
    }
    this.save();
  }

  close(): void {
    this.save();
    this.#closed = true;
  }
}
