import { Turns } from "../../../protocol/async.ts";
import { hasCode, messageOf, SandplaneError } from "../../../protocol/errors.ts";
import type { Handlers } from "../../../protocol/peer.ts";
import type { RunnerUsageMethods } from "../../../protocol/usage.ts";
import type { Run } from "../run.ts";
import type { Sandbox } from "../sandbox.ts";
import type { Sandboxes } from "../sandboxes.ts";
import type { Companion, Services } from "../services.ts";
import type { SandboxRecord } from "../store.ts";
import { Ledger } from "./ledger.ts";
import { Meter } from "./meter.ts";
import { metricsOf } from "./metrics.ts";
import { Sender } from "./sender.ts";

const SAMPLE_MS = 1000;
/** With many active sandboxes samples are further apart, so that they stay a small part of the daemon's work. */
const SAMPLE_MS_EACH = 5;
const SPENT = "its tenant's quota of cpuSecondsPerDay was used up";

/** Measures every run, has the totals reported, and stops what burns cpu past a budget. Idle, it has no timer. */
export class Usage implements Companion {
  readonly #services: Services;
  readonly #ledger: Ledger;
  readonly #sender: Sender;
  readonly #meters = new Map<Run, Meter>();
  readonly #turns = new Turns();
  #sandboxes: Sandboxes | undefined;
  #timer: NodeJS.Timeout | undefined;
  #nextFlush: Promise<null> | undefined;
  #closed = false;

  constructor(services: Services) {
    this.#services = services;
    this.#ledger = new Ledger(services.store.books());
    this.#sender = new Sender(this.#ledger, services);
  }

  begin(run: Run, record: SandboxRecord): void {
    this.#meters.set(run, new Meter(run, record, this.#ledger, () => this.#wake()));
  }

  async end(run: Run): Promise<void> {
    const meter = this.#meters.get(run);
    this.#meters.delete(run);
    await meter?.close();
    this.#wake();
  }

  /** Call once the sandboxes are adopted. */
  methods(sandboxes: Sandboxes): Handlers<RunnerUsageMethods> {
    this.#sandboxes = sandboxes;
    const { marks } = this.#ledger.books;
    for (const id of Object.keys(marks)) if (!sandboxes.find(id)?.run) delete marks[id];
    this.#wake();
    return {
      "usage.flush": () => this.#flush(),
      "usage.metrics": ({ id }) => metricsOf(sandboxes.get(id)),
    };
  }

  close(): void {
    this.#closed = true;
    clearTimeout(this.#timer);
    this.#sender.close();
  }

  get #active(): Meter[] {
    return [...this.#meters.values()].filter(({ active }) => active);
  }

  /** Callers that come while one is under way share the next, so a flood of them is no flood of writes. */
  #flush(): Promise<null> {
    this.#nextFlush ??= this.#turns.take(async () => {
      this.#nextFlush = undefined;
      await Promise.all(this.#active.map((meter) => meter.sample()));
      if (!(await this.#send())) throw new SandplaneError("internal", "the runner could not report its usage");
      return null;
    });
    return this.#nextFlush;
  }

  #wake(): void {
    if (this.#closed || this.#timer) return;
    const tick = async (): Promise<void> => {
      await this.#turns.take(() => this.#tick()).catch((error) => this.#complain(error));
      this.#timer = undefined;
      if (this.#active.length > 0 || !this.#ledger.isEmpty) this.#wake();
    };
    this.#timer = setTimeout(tick, Math.max(SAMPLE_MS, this.#active.length * SAMPLE_MS_EACH)).unref();
  }

  async #tick(): Promise<void> {
    const active = this.#active;
    await Promise.all(active.map((meter) => meter.sample()));
    shareCpu(active);
    // The hub's answer comes before a stop, because the budget may have been raised.
    if (this.#sender.isDue() || this.#overdrawn().length > 0) await this.#send();
    for (const sandbox of this.#overdrawn())
      sandbox.stop(SPENT, sandbox.record.generation).catch((error) => this.#complain(error));
    this.#sender.save();
  }

  #overdrawn(): Sandbox[] {
    return this.#active
      .flatMap(({ overdrawn, sandboxId }) => (overdrawn && this.#sandboxes?.find(sandboxId)) || [])
      .filter(({ record }) => record.state === "running");
  }

  #send(): Promise<boolean> {
    return this.#sender.send().then(
      () => true,
      (error) => {
        if (!hasCode(error, "disconnected")) this.#complain(error);
        return false;
      },
    );
  }

  #complain(error: unknown): void {
    this.#services.log.warn({ cause: messageOf(error) }, "could not account for usage");
  }
}

/** While tenants compete, each one's busy sandboxes together weigh as much as one. No process has to be moved. */
function shareCpu(meters: Meter[]): void {
  const busy = Map.groupBy(
    meters.filter((meter) => meter.busy),
    ({ account }) => account,
  );
  for (const meter of meters)
    meter.counters?.weigh(meter.busy && busy.size > 1 ? 1 / (busy.get(meter.account)?.length ?? 1) : 1);
}

export function openUsage(services: Services): Usage {
  return new Usage(services);
}
