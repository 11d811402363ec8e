import type { Http } from "./http.ts";

export class Audit {
  protected readonly http: Http;

  constructor(http: Http) {
    this.http = http;
  }
}
