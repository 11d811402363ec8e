import type { Registry, RegistryLogin } from "../../protocol/api/images.ts";
import type { Profile, PutProfile } from "../../protocol/api/profiles.ts";
import type { PutSecret, Secret } from "../../protocol/api/secrets.ts";
import { type ApiRequest, type CallOptions, type Http, segment } from "./http.ts";
import { type Listing, type ListOptions, list } from "./listing.ts";

/** What a tenant stores under names of its own choice. */
class Named<Put extends object, Item> {
  readonly #http: Http;
  readonly #path: string;

  constructor(http: Http, path: string) {
    this.#http = http;
    this.#path = path;
  }

  /** Replaces what has that name. */
  put(name: string, { signal, ...body }: Put & CallOptions): Promise<Item> {
    return this.item(name, { method: "PUT", body, signal });
  }

  delete(name: string, { signal }: CallOptions = {}): Promise<void> {
    return this.item(name, { method: "DELETE", signal });
  }

  list(options: ListOptions = {}): Listing<Item> {
    return list(this.#http, this.#path, options);
  }

  protected async item<Result>(name: string, request: Omit<ApiRequest, "path">): Promise<Result> {
    return this.#http.call({ ...request, path: `${this.#path}/${segment(name)}` });
  }
}

export class Registries extends Named<RegistryLogin, Registry> {}

export class Secrets extends Named<PutSecret, Secret> {}

export class Profiles extends Named<PutProfile, Profile> {
  get(name: string, { signal }: CallOptions = {}): Promise<Profile> {
    return this.item(name, { method: "GET", signal });
  }
}
