import type { CreateTenant, CreateToken, NewToken, PatchTenant, Tenant, Token } from "../../protocol/api/access.ts";
import type { CreateRunner, NewRunner, Runner } from "../../protocol/api/runners.ts";
import { type ApiRequest, type CallOptions, type Http, segment } from "./http.ts";
import { type Listing, type ListOptions, list } from "./listing.ts";

class Collection<Create extends object, Created, Item, Filter = unknown> {
  readonly #http: Http;
  readonly #path: string;

  constructor(http: Http, path: string) {
    this.#http = http;
    this.#path = path;
  }

  /** Never retried: a second request would make a second one. */
  create({ signal, ...body }: Create & CallOptions): Promise<Created> {
    return this.#http.call({ method: "POST", path: this.#path, body, once: true, signal });
  }

  list(options?: Filter & ListOptions): Listing<Item> {
    return list(this.#http, this.#path, options ?? {});
  }

  protected async item<Result>(id: string, request: Omit<ApiRequest, "path">, action = ""): Promise<Result> {
    return this.#http.call({ ...request, path: `${this.#path}/${segment(id)}${action}` });
  }
}

export class Tenants extends Collection<CreateTenant, Tenant, Tenant> {
  get(id: string, { signal }: CallOptions = {}): Promise<Tenant> {
    return this.item(id, { method: "GET", signal });
  }

  update(id: string, { signal, ...body }: PatchTenant & CallOptions): Promise<Tenant> {
    return this.item(id, { method: "PATCH", body, signal });
  }
}

export class Tokens extends Collection<CreateToken, NewToken, Token, { tenantId?: string | undefined }> {
  revoke(id: string, { signal }: CallOptions = {}): Promise<void> {
    return this.item(id, { method: "DELETE", signal });
  }
}

export class Runners extends Collection<CreateRunner, NewRunner, Runner> {
  get(id: string, { signal }: CallOptions = {}): Promise<Runner> {
    return this.item(id, { method: "GET", signal });
  }

  /** It takes no new sandboxes, and serves those that it has. `used.sandboxes` is how many are left. */
  drain(id: string, { signal }: CallOptions = {}): Promise<Runner> {
    return this.item(id, { method: "POST", signal }, "/drain");
  }

  undrain(id: string, { signal }: CallOptions = {}): Promise<Runner> {
    return this.item(id, { method: "POST", signal }, "/undrain");
  }

  /** Has an online runner replace its credential. Nothing that runs there notices. */
  rotate(id: string, { signal }: CallOptions = {}): Promise<Runner> {
    return this.item(id, { method: "POST", once: true, signal }, "/rotate");
  }

  /** Cuts the runner off at once, and keeps its sandboxes. The answer has the join token that brings it back. */
  revoke(id: string, { signal }: CallOptions = {}): Promise<NewRunner> {
    return this.item(id, { method: "POST", once: true, signal }, "/revoke");
  }

  delete(id: string, { signal }: CallOptions = {}): Promise<void> {
    return this.item(id, { method: "DELETE", signal });
  }
}
