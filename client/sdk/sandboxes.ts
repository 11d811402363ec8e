import type { CreateSandbox, Sandbox, SandboxQuery } from "../../protocol/api/sandboxes.ts";
import { newId } from "../../protocol/ids.ts";
import { type CallOptions, type Http, segment } from "./http.ts";
import { type Listing, type ListOptions, list } from "./listing.ts";
import { SandboxHandle } from "./sandbox-handle.ts";

export interface CreateOptions extends CreateSandbox, CallOptions {
  /** Chosen for you. Pass your own to make a create safe to repeat across runs of your program. */
  idempotencyKey?: string;
}

export type SandboxFilter = Omit<SandboxQuery, "limit" | "cursor">;

export class Sandboxes {
  readonly #http: Http;

  constructor(http: Http) {
    this.#http = http;
  }

  async create({ signal, idempotencyKey = newId("rq"), ...body }: CreateOptions = {}): Promise<SandboxHandle> {
    const headers = { "idempotency-key": idempotencyKey };
    return this.#handle(await this.#http.call({ method: "POST", path: "/sandboxes", headers, body, signal }));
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
