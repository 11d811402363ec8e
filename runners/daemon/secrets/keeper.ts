import { createHash } from "node:crypto";
import { setTimeout as delay } from "node:timers/promises";
import { backoffMs, withDeadline } from "../../../protocol/async.ts";
import { messageOf } from "../../../protocol/errors.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import type { GivenSecret } from "../../../protocol/link.ts";
import { unlessAborted } from "../fetching/abort.ts";
import type { Run } from "../run.ts";
import type { Services } from "../services.ts";
import type { SandboxRecord } from "../store.ts";
import { Bindings, Declined } from "./bindings.ts";

const START_ATTEMPTS = 4;
/** How long a request waits for newer values before it goes with those at hand. */
const PATIENCE_MS = 2000;

/** Holds one run's secrets, in memory alone, and keeps them up to date. */
export class Keeper {
  bindings = new Bindings([]);
  readonly #services: Pick<Services, "uplink" | "log">;
  readonly #run: Run;
  readonly #record: SandboxRecord;
  /** What the variables would be without secrets. */
  readonly #shadowed: Record<string, string>;
  #checkedAt = -Infinity;
  #asking: Promise<void> | undefined;

  constructor(services: Pick<Services, "uplink" | "log">, run: Run, record: SandboxRecord) {
    this.#services = services;
    this.#run = run;
    this.#record = record;
    this.#shadowed = { ...run.env };
  }

  async begin(): Promise<void> {
    const { signal } = this.#run;
    try {
      if (this.#record.state !== "stopped") await this.#insist(Infinity);
      else await withDeadline(this.#insist(START_ATTEMPTS), LIMITS.startMs, () => new Error("no answer came"));
    } catch (error) {
      // A failure would stop the sandbox, which is to live on for the next daemon.
      if (this.#run.ending === "detached") return new Promise(() => {});
      throw new Error(`could not fetch its secrets: ${messageOf(error)}`);
    }
    if (signal.aborted) return;
    const timer = setInterval(() => this.#refresh().catch(() => {}), LIMITS.secretRefreshMs).unref();
    signal.addEventListener("abort", () => clearInterval(timer));
  }

  /** For one request. */
  async current(): Promise<Bindings> {
    const ageMs = (): number => performance.now() - this.#checkedAt;
    if (ageMs() > LIMITS.leaseMs && this.#services.uplink.isConnected)
      await withDeadline(this.#refresh(), PATIENCE_MS, () => new Error("late")).catch(() => {});
    if (ageMs() <= LIMITS.secretStaleMs) return this.bindings;
    throw new Declined(503, "the runner cannot reach its control plane to check this sandbox's secrets");
  }

  async #insist(attempts: number): Promise<void> {
    const { signal } = this.#run;
    for (let attempt = 1; ; attempt++) {
      try {
        return await unlessAborted(this.#refresh(), signal);
      } catch (error) {
        if (attempt === attempts) throw error;
        await delay(backoffMs(attempt, 100, LIMITS.secretRefreshMs), null, { signal });
      }
    }
  }

  #refresh(): Promise<void> {
    const { uplink, log } = this.#services;
    const sandboxId = this.#record.id;
    this.#asking ??= uplink
      .request("secrets", { sandboxId })
      .then(
        (given) => this.#take(given),
        (error) => {
          log.warn({ sandboxId, cause: messageOf(error) }, "could not fetch a sandbox's secrets");
          throw error;
        },
      )
      .finally(() => {
        this.#asking = undefined;
      });
    return this.#asking;
  }

  #take(given: GivenSecret[]): void {
    const { env } = this.#run;
    for (const name of this.#record.secrets) {
      const secret = given.find((each) => each.name === name);
      const shown = secret?.hosts ? this.#placeholder(name) : (secret?.value ?? this.#shadowed[name]);
      if (typeof shown === "string") env[name] = shown;
      else delete env[name];
    }
    this.bindings = new Bindings(
      given.flatMap(({ name, value, hosts }) =>
        hosts ? { name, value, hosts, placeholder: this.#placeholder(name) } : [],
      ),
    );
    this.#checkedAt = performance.now();
  }

  /** It owes nothing to the value. The slot lasts as long as the sandbox, and its id is shown by no API. */
  #placeholder(name: string): string {
    const hash = createHash("sha256").update(`${this.#run.slot.id} ${this.#record.id} ${name}`);
    return `sandplane_placeholder_${hash.digest("hex").slice(0, 32)}`;
  }
}
