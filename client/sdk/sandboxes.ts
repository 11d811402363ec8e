import type { CreateSandbox, Sandbox, SandboxQuery } from "../../protocol/api/sandboxes.ts";
import { type CreationOptions, creation } from "./creation.ts";
import { type CallOptions, type Http, segment } from "./http.ts";
import { type Listing, type ListOptions, list } from "./listing.ts";
import { SandboxHandle } from "./sandbox-handle.ts";
import { encodeSeed, type SeedOptions } from "./seed.ts";

export interface CreateOptions extends Omit<CreateSandbox, "seed">, CreationOptions {
  seed?: SeedOptions | undefined;
}

export type SandboxFilter = Omit<SandboxQuery, "limit" | "cursor">;

export class Sandboxes {
  readonly #http: Http;

  constructor(http: Http) {
    this.#http = http;
  }

  async create({ seed, ...options }: CreateOptions = {}): Promise<SandboxHandle> {
    const fields = { ...options, seed: seed && encodeSeed(seed) };
    return this.#handle(await this.#http.call(creation("/sandboxes", fields)));
  }

  async get(id: string, { signal }: CallOptions = {}): Promise<SandboxHandle> {
    return this.#handle(await this.#http.call({ method: "GET", path: `/sandboxes/${segment(id)}`, signal }));
  }

  list(options: SandboxFilter & ListOptions = {}): Listing<SandboxHandle> {
    return list<Sandbox>(this.#http, "/sandboxes", options).map((info) => this.#handle(info));
  }

  #handle(info: Sandbox): SandboxHandle {
    return new SandboxHandle(this.#http, info);
  }
}
