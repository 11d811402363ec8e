import { Signal } from "../../../protocol/async.ts";
import { ATTACH } from "../../../protocol/attach.ts";
import { SandplaneError } from "../../../protocol/errors.ts";

/** The output that a client has not acknowledged. A socket's `send` never blocks, so only this bounds its queue. */
export class OutputWindow {
  readonly #opened = new Signal();
  /** Where each unacknowledged message ends. */
  readonly #ends: number[] = [];
  #sent = 0;
  #acknowledged = 0;
  #closed = false;

  /** Resolves when a message of this size may be sent. */
  async take(bytes: number): Promise<void> {
    while (!this.#closed && !this.#fits(bytes)) await this.#opened.wait();
    this.#sent += bytes;
    this.#ends.push(this.#sent);
  }

  acknowledge(bytes: number): void {
    if (bytes > this.#sent) throw new SandplaneError("invalid", `ack: only ${this.#sent} bytes of output were sent`);
    this.#acknowledged = Math.max(this.#acknowledged, bytes);
    while ((this.#ends[0] ?? Infinity) <= bytes) this.#ends.shift();
    this.#opened.notify();
  }

  close(): void {
    this.#closed = true;
    this.#opened.notify();
  }

  #fits(bytes: number): boolean {
    return this.#sent + bytes - this.#acknowledged <= ATTACH.windowBytes && this.#ends.length < ATTACH.windowMessages;
  }
}
