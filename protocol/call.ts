import { Signal } from "./async.ts";
import { concat, NO_BYTES } from "./bytes.ts";
import { SandplaneError } from "./errors.ts";
import { type Frame, FrameType, viewOf } from "./frames.ts";
import { LIMITS } from "./limits.ts";

/** A call's streams share one window, and are told apart by channel. */
export const Channel = { data: 0, stdout: 1, stderr: 2 } as const;

export interface Chunk {
  channel: number;
  bytes: Uint8Array;
}

/** What a call needs from the link that carries it. */
export interface Carrier {
  emit(frame: Frame): void;
  /** Takes up to `wanted` bytes of credit from the link's budget. A negative amount gives credit back. */
  borrow(wanted: number): number;
  forget(id: number): void;
}

/** Each data frame costs this much extra, so a window also bounds the number of queued frames. */
const FRAME_COST = 64;

interface Outgoing extends Chunk {
  sent: PromiseWithResolvers<void>;
}

/** One end of a call: a byte stream each way under credit-based flow control, closed by a result or an error. */
export class Call<Result = unknown> {
  readonly #id: number;
  readonly #carrier: Carrier;
  readonly #outcome = Promise.withResolvers<unknown>();
  readonly #arrived = new Signal();
  #onClose: Array<() => void> = [];
  #closed = false;
  #error: SandplaneError | undefined;

  readonly #outbox: Outgoing[] = [];
  #sendWindow: number = LIMITS.initialWindowBytes;
  #inFlight = 0;
  #endPending = false;

  readonly #inbox: Chunk[] = [];
  #receiveWindow: number = LIMITS.initialWindowBytes;
  #uncredited = 0;
  #consumed = 0;
  #inputEnded = false;

  constructor(id: number, carrier: Carrier) {
    this.#id = id;
    this.#carrier = carrier;
    // A reader learns of a failure through `read`, and may never look at the result.
    this.#outcome.promise.catch(() => {});
  }

  get result(): Promise<Result> {
    return this.#outcome.promise as Promise<Result>;
  }

  get closed(): boolean {
    return this.#closed;
  }

  /** No more than this many of the bytes sent so far are still unprocessed at the other end. */
  get unacknowledged(): number {
    return this.#inFlight;
  }

  onClose(listener: () => void): void {
    if (this.#closed) listener();
    else this.#onClose.push(listener);
  }

  /** Resolves once the bytes have left, which waits for credit. They must not change afterwards. */
  send(channel: number, bytes: Uint8Array): Promise<void> {
    if (this.#closed) return this.#error ? Promise.reject(this.#error) : Promise.resolve();
    if (bytes.length === 0) return Promise.resolve();
    const sent = Promise.withResolvers<void>();
    this.#outbox.push({ channel, bytes, sent });
    this.#pump();
    return sent.promise;
  }

  /** Tells the callee, after all that was sent, that no more is coming. */
  end(): void {
    this.#endPending = true;
    this.#pump();
  }

  cancel(reason = new SandplaneError("disconnected", "the call was cancelled")): void {
    if (this.#closed) return;
    this.#emit(FrameType.cancel);
    this.close({ error: reason });
  }

  /** Asking for the next chunk acknowledges the one before. What arrived before a failure is still delivered. */
  async read(): Promise<Chunk | undefined> {
    this.#credit();
    while (this.#inbox.length === 0) {
      if (this.#inputEnded) return undefined;
      if (this.#error) throw this.#error;
      if (this.#closed) return undefined;
      await this.#arrived.wait();
    }
    const chunk = this.#inbox.shift() as Chunk;
    this.#consumed += chunk.bytes.length + FRAME_COST;
    return chunk;
  }

  [Symbol.asyncIterator](): AsyncIterator<Chunk> {
    return {
      next: async () => {
        const value = await this.read();
        return value ? { value } : { done: true, value };
      },
    };
  }

  /** Reads to the end, and returns the bytes of each channel. */
  async collect(): Promise<Uint8Array[]> {
    const parts: Uint8Array[][] = Object.values(Channel).map(() => []);
    let total = 0;
    for await (const { channel, bytes } of this) {
      total += bytes.length;
      if (total > LIMITS.inlineBodyBytes) {
        throw new SandplaneError("too_large", `inline data is limited to ${LIMITS.inlineBodyBytes} bytes`);
      }
      parts[channel]?.push(bytes);
    }
    return parts.map(concat);
  }

  /** For the peer: takes a data, credit or end frame. Throws if the other side broke the rules. */
  accept({ type, channel, payload }: Frame): void {
    if (type === FrameType.credit) {
      this.#inFlight = Math.max(0, this.#inFlight - viewOf(payload).getUint32(0));
      this.#sendWindow = Math.min(LIMITS.maxWindowBytes, viewOf(payload).getUint32(4));
      this.#pump();
      return;
    }
    if (type === FrameType.end) {
      this.#inputEnded = true;
    } else {
      this.#uncredited += payload.length + FRAME_COST;
      if (this.#uncredited > this.#receiveWindow) throw new SandplaneError("invalid", "data sent without credit");
      this.#inbox.push({ channel, bytes: payload });
    }
    this.#arrived.notify();
  }

  /** For the peer: ends the call on this side. */
  close(outcome: { result: Result } | { error: SandplaneError }): void {
    if (this.#closed) return;
    this.#closed = true;
    this.#carrier.borrow(LIMITS.initialWindowBytes - this.#receiveWindow);
    this.#carrier.forget(this.#id);
    if ("error" in outcome) {
      this.#error = outcome.error;
      this.#outcome.reject(outcome.error);
    } else {
      this.#outcome.resolve(outcome.result);
    }
    for (const { sent } of this.#outbox.splice(0)) {
      if (this.#error) sent.reject(this.#error);
      else sent.resolve();
    }
    this.#arrived.notify();
    for (const listener of this.#onClose.splice(0)) listener();
  }

  #pump(): void {
    for (let next = this.#outbox[0]; next; next = this.#outbox[0]) {
      const room = this.#sendWindow - this.#inFlight - FRAME_COST;
      const size = Math.min(next.bytes.length, LIMITS.dataFrameBytes, room);
      // Credit for what is in flight is on its way, and full frames are far cheaper than slivers.
      if (size <= 0 || (size === room && this.#inFlight > this.#sendWindow / 2)) return;
      this.#inFlight += size + FRAME_COST;
      this.#emit(FrameType.data, next.bytes.subarray(0, size), next.channel);
      next.bytes = next.bytes.subarray(size);
      if (next.bytes.length === 0) this.#outbox.shift()?.sent.resolve();
    }
    if (this.#endPending && !this.#closed) this.#emit(FrameType.end);
    this.#endPending = false;
  }

  #credit(): void {
    if (this.#closed || this.#consumed < this.#receiveWindow / 4) return;
    // Only a reader that keeps up earns a larger window, so slow readers hold little memory.
    if (this.#inbox.length === 0) {
      const wanted = Math.min(LIMITS.maxWindowBytes, this.#receiveWindow * 4) - this.#receiveWindow;
      this.#receiveWindow += this.#carrier.borrow(wanted);
    }
    const payload = new Uint8Array(8);
    viewOf(payload).setUint32(0, this.#consumed);
    viewOf(payload).setUint32(4, this.#receiveWindow);
    this.#uncredited -= this.#consumed;
    this.#consumed = 0;
    this.#emit(FrameType.credit, payload);
  }

  #emit(type: FrameType, payload: Uint8Array = NO_BYTES, channel = 0): void {
    this.#carrier.emit({ type, channel, id: this.#id, payload });
  }
}

/** Joins a call that came in to one that goes on, in both directions, and returns the latter's result. */
export async function relay<Result>(incoming: Call, outgoing: Call<Result>): Promise<Result> {
  const copy = async (from: Call, to: Call): Promise<void> => {
    for await (const { channel, bytes } of from) await to.send(channel, bytes);
  };
  incoming.onClose(() => outgoing.cancel());
  copy(incoming, outgoing).then(
    () => outgoing.end(),
    () => outgoing.cancel(),
  );
  await copy(outgoing, incoming);
  return outgoing.result;
}
