import type { Approval, ApprovalsQuery, Decision } from "../../protocol/api/approvals.ts";
import { type CallOptions, type Http, segment } from "./http.ts";
import { type Listing, type ListOptions, list } from "./listing.ts";

export class Approvals {
  readonly #http: Http;

  constructor(http: Http) {
    this.#http = http;
  }

  list(options: Pick<ApprovalsQuery, "state" | "sandboxId"> & ListOptions = {}): Listing<Approval> {
    return list(this.#http, "/approvals", options);
  }

  get(id: string, { signal }: CallOptions = {}): Promise<Approval> {
    return this.#http.call({ method: "GET", path: `/approvals/${segment(id)}`, signal });
  }

  /** Resolves once it is no longer pending. */
  wait(id: string, { signal }: CallOptions = {}): Promise<Approval> {
    return this.#http.decisionOn(id, signal);
  }

  decide(id: string, decision: Decision["decision"], { signal }: CallOptions = {}): Promise<Approval> {
    return this.#http.call({
      method: "POST",
      path: `/approvals/${segment(id)}`,
      body: { decision },
      once: true,
      signal,
    });
  }
}
