import { Turns } from "../../protocol/async.ts";
import { toBytes } from "../../protocol/bytes.ts";
import { type Call, Channel } from "../../protocol/call.ts";
import { SandplaneError } from "../../protocol/errors.ts";
import type { StdinFeed, StdinWrite } from "../../protocol/link.ts";
import type { Freezer } from "./freezer.ts";
import type { Sink } from "./sink.ts";

const REMEMBERED_WRITERS = 256;
/** Acknowledging each keystroke would double the messages that its echo competes with. */
const ACK_DELAY_MS = 20;
const ACK_BYTES = 128 * 1024;

/** How far one source of input has got. */
interface Writer {
  taken: number;
  ended: boolean;
}

/** Forgets the writer that has been away longest. */
function recall(writers: Map<string, Writer>, id: string): Writer {
  const writer = writers.get(id) ?? { taken: 0, ended: false };
  writers.delete(id);
  writers.set(id, writer);
  const [oldest] = writers.keys();
  if (oldest && writers.size > REMEMBERED_WRITERS) writers.delete(oldest);
  return writer;
}

function refuseGap({ taken }: Writer, offset: number): void {
  if (offset <= taken) return;
  throw new SandplaneError("conflict", `stdin has ${taken} bytes, so offset ${offset} leaves a gap`, { offset: taken });
}

/** An exec's stdin. Writes take turns, and bytes that it already has are skipped, so any write can be repeated. */
export class Stdin {
  readonly #sink: Sink;
  readonly #freezer: Freezer;
  readonly #turns = new Turns();
  /** The inline input and all single writes, which a write's offset refers to. Each feed counts apart. */
  readonly #posted: Writer = { taken: 0, ended: false };
  readonly #writes = new Map<string, Writer>();
  /** Kept apart, so that many single writes cannot make it forget an attached client. */
  readonly #feeds = new Map<string, Writer>();
  #closed = false;

  constructor(sink: Sink, freezer: Freezer) {
    this.#sink = sink;
    this.#freezer = freezer;
  }

  /** The input that came with the exec. A process is free not to read it. */
  begin(bytes: Uint8Array, close: boolean): Promise<void> {
    return this.#turns.take(async () => {
      await this.#put(this.#posted, 0, bytes).catch(() => {});
      if (close) await this.#end(this.#posted);
    });
  }

  /** One turn, so that nothing else lands in the middle of it. */
  write(call: Call, { writeId, offset, close }: StdinWrite): Promise<void> {
    return this.#turns.take(async () => {
      const writer = offset === undefined ? recall(this.#writes, writeId) : this.#posted;
      let at = offset ?? 0;
      refuseGap(writer, at);
      for await (const { bytes } of call) {
        await this.#put(writer, at, bytes, this.#posted);
        at += bytes.length;
      }
      if (close) await this.#end(writer);
    });
  }

  /** A turn for each piece, so that others can write while it stays open. */
  async feed(call: Call, { writer: id, offset }: StdinFeed): Promise<void> {
    const writer = recall(this.#feeds, id);
    refuseGap(writer, offset);
    let [at, acknowledged] = [offset, offset];
    let timer: Timer | undefined;
    const acknowledge = (): void => {
      clearTimeout(timer);
      timer = undefined;
      acknowledged = at;
      // A failure to send is a failure of the call, which the loop sees.
      call.send(Channel.data, toBytes(`${at}\n`)).catch(() => {});
    };
    acknowledge();
    try {
      for await (const { bytes } of call) {
        await this.#inTurn(() => this.#put(writer, at, bytes));
        at += bytes.length;
        if (at - acknowledged >= ACK_BYTES) acknowledge();
        else timer ??= setTimeout(acknowledge, ACK_DELAY_MS);
      }
      await this.#inTurn(() => this.#end(writer));
    } finally {
      if (timer) acknowledge();
    }
  }

  close(): void {
    if (this.#closed) return;
    this.#closed = true;
    this.#sink.close();
  }

  /** A terminal would echo, and act on a Ctrl-C, even while its processes are frozen. */
  #inTurn(work: () => Promise<void>): Promise<void> {
    return this.#freezer.whenThawed(() => this.#turns.take(work));
  }

  /** Writes what is new of bytes that lie at `offset` in the writer's own input, and counts it in `stream` too. */
  async #put(writer: Writer, offset: number, bytes: Uint8Array, stream = writer): Promise<void> {
    const fresh = bytes.subarray(writer.taken - offset);
    if (fresh.length === 0) return;
    if (this.#closed) throw new SandplaneError("conflict", "stdin is closed", { offset: stream.taken });
    for (const each of new Set([writer, stream])) {
      each.taken += fresh.length;
      each.ended = false;
    }
    if (await this.#sink.write(fresh)) return;
    this.close();
    throw new SandplaneError("conflict", "the process has ended or closed its stdin", { offset: stream.taken });
  }

  /** On a terminal a repeat would also end the next program that reads. */
  async #end(writer: Writer): Promise<void> {
    if (writer.ended || this.#closed) return;
    writer.ended = true;
    if (this.#sink.eof) await this.#sink.write(this.#sink.eof());
    else this.close();
  }
}
