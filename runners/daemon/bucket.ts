import { createReadStream } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { backoffMs } from "../../protocol/async.ts";
import { messageOf } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { snapshotParts } from "../../protocol/link.ts";
import { type Identity, refusalOf } from "./identity.ts";

const MOST_ATTEMPTS = 8;
const PART_MS = 5 * 60_000;

class Refused extends Error {}

/** One snapshot in the control plane's bucket. Its parts are streamed, and each is tried again by itself. */
export class StoredSnapshot {
  readonly #identity: Identity;
  readonly #id: string;
  readonly #signal: AbortSignal | undefined;

  constructor(identity: Identity, id: string, signal?: AbortSignal) {
    this.#identity = identity;
    this.#id = id;
    this.#signal = signal;
  }

  async upload(path: string, bytes: number): Promise<void> {
    for (let part = 0; part < snapshotParts(bytes); part++) {
      const start = part * LIMITS.snapshotPartBytes;
      const length = Math.min(LIMITS.snapshotPartBytes, bytes - start);
      for (let attempt = 1; ; attempt++) {
        const body = createReadStream(path, { start, end: start + length - 1, highWaterMark: LIMITS.dataFrameBytes });
        try {
          await this.#request(part, { method: "PUT", body, duplex: "half" }, { "content-length": String(length) });
          break;
        } catch (error) {
          await this.#beforeRetry(error, attempt);
        } finally {
          body.destroy();
        }
      }
    }
  }

  async *download(bytes: number): AsyncGenerator<Uint8Array> {
    for (let part = 0; part < snapshotParts(bytes); part++) {
      let delivered = 0;
      for (let attempt = 1; ; attempt++) {
        let read = 0;
        try {
          for await (const chunk of (await this.#request(part, { method: "GET" })).body ?? []) {
            const fresh = chunk.subarray(delivered - read);
            read += chunk.length;
            delivered += fresh.length;
            if (fresh.length > 0) yield fresh;
          }
          break;
        } catch (error) {
          await this.#beforeRetry(error, attempt);
        }
      }
    }
  }

  async #request(part: number, init: RequestInit, headers: Record<string, string> = {}): Promise<Response> {
    const { url, credentials } = this.#identity;
    const credential = credentials.current;
    const late = AbortSignal.timeout(PART_MS);
    const answer = await fetch(`${url}/v1/runners/snapshots/${this.#id}/${part}`, {
      ...init,
      headers: { ...headers, authorization: `Bearer ${credential}` },
      // To be able to follow one, fetch would keep the whole body.
      redirect: "error",
      signal: this.#signal ? AbortSignal.any([this.#signal, late]) : late,
    });
    if (answer.ok) return answer;
    const rotated = answer.status === 401 && credentials.refused(credential);
    const passing = rotated || answer.status >= 500 || answer.status === 429;
    throw new (passing ? Error : Refused)(refusalOf(answer.status, await answer.text()));
  }

  async #beforeRetry(error: unknown, attempt: number): Promise<void> {
    this.#signal?.throwIfAborted();
    if (error instanceof Refused || attempt === MOST_ATTEMPTS)
      throw new Error(`could not transfer snapshot ${this.#id}: ${messageOf(error)}`);
    await sleep(backoffMs(attempt, 100, 5000), undefined, { signal: this.#signal });
  }
}
