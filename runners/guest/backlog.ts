import { Signal } from "../../protocol/async.ts";
import { concat } from "../../protocol/bytes.ts";
import { type Call, Channel, type Chunk } from "../../protocol/call.ts";
import { SandplaneError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Offsets } from "../../protocol/link.ts";

/** Past this much unsent output, the process blocks on its pipe. */
const UNSENT_BYTES = 2 * LIMITS.dataFrameBytes;

interface Piece extends Chunk {
  offset: number;
}

const sizeOf = (pieces: Piece[]): number => pieces.reduce((sum, { bytes }) => sum + bytes.length, 0);

/** An exec's output, kept until the daemon has acknowledged it, so that a new daemon can carry on from its spool. */
export class Backlog {
  readonly #changed = new Signal();
  readonly #written: number[] = [0, 0, 0];
  #unsent: Piece[] = [];
  #unsentBytes = 0;
  #sent: Piece[] = [];
  #sentBytes = 0;
  #reader: Call | undefined;
  #bounded = true;
  #closed = false;

  get full(): boolean {
    return this.#bounded && this.#unsentBytes >= UNSENT_BYTES;
  }

  push(channel: number, bytes: Uint8Array): void {
    if (this.#closed) return;
    const offset = this.#written[channel] ?? 0;
    this.#written[channel] = offset + bytes.length;
    this.#unsent.push({ channel, offset, bytes });
    this.#unsentBytes += bytes.length;
    this.#changed.notify();
  }

  async room(): Promise<void> {
    while (this.full) await this.#changed.wait();
  }

  /** For the last of the output, whose size the pipes bound. */
  unbind(): void {
    this.#bounded = false;
    this.#changed.notify();
  }

  close(): void {
    this.#closed = true;
    this.unbind();
  }

  /** Sends everything from the given offsets, until the backlog closes. It replaces any earlier reader. */
  async sendTo(call: Call, from: Offsets): Promise<void> {
    this.#reader = call;
    this.#rewind(from);
    call.onClose(() => this.#changed.notify());
    for (;;) {
      if (call.closed || this.#reader !== call) throw new SandplaneError("disconnected", "the daemon left");
      const piece = this.#take();
      if (piece) await call.send(piece.channel, piece.bytes);
      else if (this.#closed) return;
      else await this.#changed.wait();
      if (this.#reader === call && !call.closed) this.#trim(call.unacknowledged);
    }
  }

  /** Joins the next pieces of one stream, because a frame costs the same whatever it holds. */
  #take(): Piece | undefined {
    const [first] = this.#unsent;
    if (!first) return undefined;
    const other = this.#unsent.findIndex(({ channel }) => channel !== first.channel);
    const run = this.#unsent.splice(0, other === -1 ? this.#unsent.length : other);
    const piece = { ...first, bytes: concat(run.map(({ bytes }) => bytes)) };
    this.#unsentBytes -= piece.bytes.length;
    this.#sent.push(piece);
    this.#sentBytes += piece.bytes.length;
    this.#changed.notify();
    return piece;
  }

  #trim(unacknowledged: number): void {
    for (let [old] = this.#sent; old && this.#sentBytes - old.bytes.length >= unacknowledged; [old] = this.#sent) {
      this.#sentBytes -= old.bytes.length;
      this.#sent.shift();
    }
  }

  #rewind(from: Offsets): void {
    this.#unsent = [...this.#sent, ...this.#unsent].flatMap(({ channel, offset, bytes }) => {
      const skip = Math.max(0, ((channel === Channel.stdout ? from.stdout : from.stderr) ?? 0) - offset);
      return skip < bytes.length ? { channel, offset: offset + skip, bytes: bytes.subarray(skip) } : [];
    });
    this.#unsentBytes = sizeOf(this.#unsent);
    this.#sent = [];
    this.#sentBytes = 0;
  }
}
