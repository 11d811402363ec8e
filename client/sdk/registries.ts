import type { Registry, RegistryLogin } from "../../protocol/api/images.ts";
import { type CallOptions, type Http, segment } from "./http.ts";
import { type Listing, type ListOptions, list } from "./listing.ts";

/** The tenant's logins for image registries. */
export class Registries {
  readonly #http: Http;

  constructor(http: Http) {
    this.#http = http;
  }

  login(host: string, { signal, ...body }: RegistryLogin & CallOptions): Promise<Registry> {
    return this.#http.call({ method: "PUT", path: `/registries/${segment(host)}`, body, signal });
  }

  logout(host: string, { signal }: CallOptions = {}): Promise<void> {
    return this.#http.call({ method: "DELETE", path: `/registries/${segment(host)}`, signal });
  }

  list(options: ListOptions = {}): Listing<Registry> {
    return list(this.#http, "/registries", options);
  }
}
