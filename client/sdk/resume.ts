import { SandplaneError } from "../../protocol/errors.ts";
import type { ApiRequest, Http } from "./http.ts";

/** A stream that stayed open this long was healthy, even if the process said nothing. */
const HEALTHY_MS = 1000;

export interface Resumable<Item> {
  /** The request for whatever has not been yielded yet. */
  request(): ApiRequest;
  /** Yields what one response holds, and returns whether that was the true end. */
  read(body: AsyncIterable<Uint8Array>): AsyncGenerator<Item, boolean>;
}

/** Reads a stream across any number of connections. */
export async function* resume<Item>(http: Http, stream: Resumable<Item>): AsyncGenerator<Item, void> {
  const retry = http.retry(stream.request().signal);

  async function* body(): AsyncGenerator<Uint8Array> {
    const reader = (await http.open(stream.request())).body?.getReader();
    if (!reader) return;
    const openedAt = Date.now();
    try {
      for (;;) {
        const { done, value } = await http.overNetwork(reader.read());
        if (done) return;
        yield value;
      }
    } finally {
      if (Date.now() - openedAt >= HEALTHY_MS) retry.progressed();
      // This fails only for a body that has already failed.
      reader.cancel().catch(() => {});
    }
  }

  async function* attempt(): AsyncGenerator<Item, void> {
    if (!(yield* stream.read(body()))) throw new SandplaneError("disconnected", "the output stopped before its end");
  }

  for (;;) {
    try {
      for await (const item of attempt()) {
        retry.progressed();
        yield item;
      }
      return;
    } catch (error) {
      await retry.after(error);
    }
  }
}
