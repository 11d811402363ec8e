import type { Http } from "./http.ts";

export class Usage {
  protected readonly http: Http;

  constructor(http: Http) {
    this.http = http;
  }
}
