import { readFileSync } from "node:fs";
import type { ConnectionOpts, Sandbox } from "e2b";
import { messageOf, SandplaneError } from "../../../protocol/errors.ts";
import type { E2bSettings } from "./settings.ts";

type Sdk = Pick<typeof import("e2b"), "Sandbox" | "SandboxNotFoundError" | "RateLimitError">;

const HOSTED_DOMAIN = "e2b.app";
export const LABELS = { runner: "dev.sandplane.runner", slot: "dev.sandplane.slot" } as const;

/** One runner's sandboxes at the service. Nothing else holds the key. */
export class Service {
  readonly #sdk: Sdk;
  readonly #options: ConnectionOpts & { apiKey: string };
  readonly #timeoutMs: number;
  readonly #runnerId: string;

  static async open(settings: E2bSettings, runnerId: string): Promise<Service> {
    const apiKey = settings.apiKey ?? (settings.keyFile && readFileSync(settings.keyFile, "utf8").trim());
    if (!apiKey) throw new Error("it has no key: set e2b.apiKey or e2b.keyFile");
    // It is a client's setting, and the only one that no option can turn off.
    delete process.env.E2B_SANDBOX_URL;
    return new Service(await import("e2b"), settings, apiKey, runnerId);
  }

  private constructor(sdk: Sdk, settings: E2bSettings, apiKey: string, runnerId: string) {
    const domain = settings.domain ?? (settings.apiUrl ? new URL(settings.apiUrl).hostname : HOSTED_DOMAIN);
    const sandboxUrl = settings.sandboxUrl ?? (settings.domain ? undefined : settings.apiUrl);
    const apiUrl = settings.apiUrl ?? `https://api.${domain}`;
    this.#options = { apiKey, domain, apiUrl, debug: false, ...(sandboxUrl && { sandboxUrl }) };
    this.#sdk = sdk;
    this.#timeoutMs = settings.timeoutMs;
    this.#runnerId = runnerId;
  }

  /** It starts with no network. When its time runs out it is paused, which keeps its files. */
  create(template: string, slotId: string): Promise<Sandbox> {
    const made = this.#sdk.Sandbox.create(template, {
      ...this.#options,
      timeoutMs: this.#timeoutMs,
      metadata: { [LABELS.runner]: this.#runnerId, [LABELS.slot]: slotId },
      allowInternetAccess: false,
      network: { allowPublicTraffic: false },
      lifecycle: { onTimeout: "pause" },
    });
    return this.#ask(`create a sandbox from the template ${template}`, made);
  }

  /** Resumes it if need be. Undefined if the service no longer has it. */
  connect(id: string): Promise<Sandbox | undefined> {
    const found = this.#sdk.Sandbox.connect(id, { ...this.#options, timeoutMs: this.#timeoutMs });
    const unlessGone = (error: unknown): undefined => {
      if (!(error instanceof this.#sdk.SandboxNotFoundError)) throw error;
    };
    return this.#ask(`resume ${id}`, found.catch(unlessGone));
  }

  async pauseIn(id: string, ms: number = this.#timeoutMs): Promise<void> {
    await this.#ask(`set the timeout of ${id}`, this.#sdk.Sandbox.setTimeout(id, ms, this.#options));
  }

  async setOnline(id: string, allowInternetAccess: boolean): Promise<void> {
    const changed = this.#sdk.Sandbox.updateNetwork(id, { allowInternetAccess }, this.#options);
    await this.#ask(`change the network of ${id}`, changed);
  }

  async isOffline(id: string): Promise<boolean> {
    const info = await this.#ask(`describe ${id}`, this.#sdk.Sandbox.getInfo(id, this.#options));
    return info.allowInternetAccess === false || Boolean(info.network?.denyOut?.includes("0.0.0.0/0"));
  }

  async kill(id: string): Promise<void> {
    await this.#ask(`kill ${id}`, this.#sdk.Sandbox.kill(id, this.#options));
  }

  /** Kills those of this runner whose slot is picked. */
  async killWhere(picks: (slotId: string | undefined) => boolean): Promise<void> {
    const query = { metadata: { [LABELS.runner]: this.#runnerId } };
    const pages = this.#sdk.Sandbox.list({ ...this.#options, query });
    const all = [];
    while (pages.hasNext) all.push(...(await this.#ask("list its sandboxes", pages.nextItems())));
    // A service that ignored the filter would list everybody's.
    for (const { sandboxId, metadata } of all)
      if (metadata[LABELS.runner] === this.#runnerId && picks(metadata[LABELS.slot])) await this.kill(sandboxId);
  }

  #ask<T>(doing: string, answer: Promise<T>): Promise<T> {
    return answer.catch((error) => {
      const cause = messageOf(error).replaceAll(this.#options.apiKey, "***").slice(0, 1000);
      const code = error instanceof this.#sdk.RateLimitError ? "no_runner" : "internal";
      throw new SandplaneError(code, `the E2B service did not ${doing}: ${cause}`);
    });
  }
}
