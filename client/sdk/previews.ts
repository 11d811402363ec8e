import type { CreatePreview, NewPreview, Preview } from "../../protocol/api/previews.ts";
import { type CallOptions, type Http, segment } from "./http.ts";
import { type Listing, type ListOptions, list } from "./listing.ts";

export class Previews {
  readonly #http: Http;
  readonly #path: string;

  constructor(http: Http, sandboxPath: string) {
    this.#http = http;
    this.#path = `${sandboxPath}/previews`;
  }

  /** Makes a link to a port. Nothing has to listen on it yet. */
  create(port: number, { signal, ...rest }: Omit<CreatePreview, "port"> & CallOptions = {}): Promise<NewPreview> {
    return this.#http.call({ method: "POST", path: this.#path, body: { ...rest, port }, once: true, signal });
  }

  list(options: ListOptions = {}): Listing<Preview> {
    return list(this.#http, this.#path, options);
  }

  async revoke(id: string, { signal }: CallOptions = {}): Promise<void> {
    await this.#http.call({ method: "DELETE", path: `${this.#path}/${segment(id)}`, signal });
  }
}
