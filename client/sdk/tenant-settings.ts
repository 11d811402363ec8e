import type { PatchSettings, Settings } from "../../protocol/api/settings.ts";
import type { CallOptions, Http } from "./http.ts";

export class TenantSettings {
  readonly #http: Http;

  constructor(http: Http) {
    this.#http = http;
  }

  get({ signal }: CallOptions = {}): Promise<Settings> {
    return this.#http.call({ method: "GET", path: "/settings", signal });
  }

  update({ signal, ...body }: PatchSettings & CallOptions): Promise<Settings> {
    return this.#http.call({ method: "PATCH", path: "/settings", body, signal });
  }
}
