import type { Logger } from "pino";
import { Turns } from "../../protocol/async.ts";
import { hasCode, messageOf } from "../../protocol/errors.ts";
import { type Correction, type HubMethods, REPORT_BATCH } from "../../protocol/link.ts";
import type { Peer } from "../../protocol/peer.ts";
import { reportOf } from "./exec-log.ts";
import { sandboxReport } from "./sandbox-record.ts";
import type { ExecRecord, SandboxRecord, Store } from "./store.ts";

const BATCH_DELAY_MS = 250;
const RETRY_DELAY_MS = 2000;

/** Tells the hub what has changed, in batches. A change stays marked in the store until the hub has recorded it. */
export class Reporter {
  readonly #store: Store;
  readonly #log: Logger;
  readonly #correct: (corrections: Correction[]) => void;
  readonly #turns = new Turns();
  #hub: Peer<HubMethods> | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(store: Store, log: Logger, correct: (corrections: Correction[]) => void) {
    this.#store = store;
    this.#log = log;
    this.#correct = correct;
    store.onChange = () => this.#flushIn(BATCH_DELAY_MS);
  }

  connected(hub: Peer<HubMethods>): void {
    this.#hub = hub;
    this.#flushIn(0);
  }

  flush(): Promise<void> {
    return this.#turns.take(async () => {
      while (this.#hub && !this.#hub.closed && (await this.#sendBatch(this.#hub)) === REPORT_BATCH);
    });
  }

  async #sendBatch(hub: Peer<HubMethods>): Promise<number> {
    const sandboxes = this.#store.unreported<SandboxRecord>("sandboxes");
    const execs = this.#store.unreported<ExecRecord>("execs");
    if (sandboxes.length + execs.length === 0) return 0;
    const { result } = await hub.request("report", {
      sandboxes: sandboxes.map(({ record }) => sandboxReport(record)),
      execs: execs.map(({ record }) => reportOf(record)),
    });
    this.#store.markReported("sandboxes", sandboxes);
    this.#store.markReported("execs", execs);
    this.#correct(result);
    return Math.max(sandboxes.length, execs.length);
  }

  #flushIn(ms: number): void {
    this.#timer ??= setTimeout(() => {
      this.#timer = undefined;
      this.flush().catch((error) => {
        if (!hasCode(error, "disconnected")) this.#log.warn({ cause: messageOf(error) }, "a report failed");
        this.#flushIn(RETRY_DELAY_MS);
      });
    }, ms).unref();
  }
}
