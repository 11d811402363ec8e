import type { Snapshot } from "../../protocol/api/snapshots.ts";
import { type CallOptions, type Http, segment } from "./http.ts";
import { type Listing, type ListOptions, list } from "./listing.ts";

export class Snapshots {
  readonly #http: Http;

  constructor(http: Http) {
    this.#http = http;
  }

  list(options: ListOptions = {}): Listing<Snapshot> {
    return list(this.#http, "/snapshots", options);
  }

  async get(id: string, { signal }: CallOptions = {}): Promise<Snapshot> {
    return this.#http.call({ method: "GET", path: `/snapshots/${segment(id)}`, signal });
  }

  async delete(id: string, { signal }: CallOptions = {}): Promise<void> {
    await this.#http.call({ method: "DELETE", path: `/snapshots/${segment(id)}`, signal });
  }
}
