import { toBytes } from "../../protocol/bytes.ts";
import type { Http } from "./http.ts";

/** Far below the API's limit on a body, so that a retry repeats little. */
const PIECE_BYTES = 1024 * 1024;

export function bytesOf(data: string | Uint8Array): Uint8Array {
  return typeof data === "string" ? toBytes(data) : data;
}

/** Sends an exec's input in order. Offsets let the runner discard what a retry repeats. */
export class Stdin {
  readonly #http: Http;
  readonly #path: string;
  #offset: number | undefined;
  #last: Promise<void> = Promise.resolve();

  /** Without the offset that the input has reached, nothing can be retried. */
  constructor(http: Http, execPath: string, offset: number | undefined) {
    this.#http = http;
    this.#path = `${execPath}/stdin`;
    this.#offset = offset;
  }

  /** After a failure every later write fails too, since it could follow a hole. */
  send(bytes: Uint8Array, close: boolean, signal: AbortSignal | undefined): Promise<void> {
    this.#last = this.#last.then(async () => {
      for (let at = 0; at < bytes.length; at += PIECE_BYTES) {
        await this.#post(bytes.subarray(at, at + PIECE_BYTES), false, signal);
      }
      if (bytes.length === 0 || close) await this.#post(new Uint8Array(), close, signal);
    });
    return this.#last;
  }

  async #post(body: Uint8Array, close: boolean, signal: AbortSignal | undefined): Promise<void> {
    const offset = this.#offset;
    const once = offset === undefined && !close;
    const query = { offset, close };
    await this.#http.call({ method: "POST", path: this.#path, query, body, once, patient: true, signal });
    if (offset !== undefined) this.#offset = offset + body.length;
  }
}
