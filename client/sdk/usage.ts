import type { Metrics, UsageQuery, UsageReport, UsageTotals } from "../../protocol/api/usage.ts";
import { type CallOptions, type Http, segment } from "./http.ts";

export type { Metrics, UsageReport, UsageTotals };

export interface UsageOptions extends CallOptions, Pick<UsageQuery, "tenantId"> {
  from?: Date | string | undefined;
  to?: Date | string | undefined;
  by?: "hour" | "day" | "token" | `label:${string}` | undefined;
}

const iso = (time: Date | string | undefined): string | undefined => (time instanceof Date ? time.toISOString() : time);

export class Usage {
  readonly #http: Http;

  constructor(http: Http) {
    this.#http = http;
  }

  /** Totals of measured use: today's, unless a period is given. */
  async get({ signal, from, to, ...rest }: UsageOptions = {}): Promise<UsageReport> {
    return this.#http.call({ method: "GET", path: "/usage", query: { ...rest, from: iso(from), to: iso(to) }, signal });
  }

  /** What a sandbox is using now. Asking neither starts it nor keeps it from idling. */
  async metrics(sandboxId: string, { signal }: CallOptions = {}): Promise<Metrics> {
    return this.#http.call({ method: "GET", path: `/sandboxes/${segment(sandboxId)}/metrics`, signal });
  }
}
