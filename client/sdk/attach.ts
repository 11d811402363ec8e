import type { SignalName, StreamName, TerminalSize } from "../../protocol/api/execs.ts";
import { Signal } from "../../protocol/async.ts";
import { ATTACH } from "../../protocol/attach.ts";
import { Channel } from "../../protocol/call.ts";
import { SandplaneError } from "../../protocol/errors.ts";
import { newId } from "../../protocol/ids.ts";
import { AttachInput } from "./attach-input.ts";
import { AttachSocket } from "./attach-socket.ts";
import { type EventOptions, type ExecEvent, skipDropped } from "./events.ts";
import type { Http } from "./http.ts";
import type { Retry } from "./retry.ts";
import { bytesOf } from "./stdin.ts";

export type { TerminalSize };
export type AttachOptions = EventOptions;

/** A live connection to an exec, which resumes by itself. Iterating over it, once, gives the output and then the end. */
export class Attachment implements AsyncIterable<ExecEvent>, Disposable {
  readonly #http: Http;
  readonly #path: string;
  readonly #writer = newId("rq");
  readonly #input = new AttachInput();
  readonly #detached = new AbortController();
  readonly #arrived = new Signal();
  readonly #unread: Array<{ event: ExecEvent; socket?: AttachSocket }> = [];
  readonly #at: Record<StreamName, number>;
  #socket: AttachSocket | undefined;
  #lastId = 0;
  #outcome: { error?: unknown } | undefined;

  constructor(http: Http, execPath: string, options: AttachOptions) {
    const { from, signal } = options;
    this.#http = http;
    this.#path = `${execPath}/attach`;
    this.#at = { stdout: from?.stdout ?? 0, stderr: from?.stderr ?? 0 };
    signal?.throwIfAborted();
    signal?.addEventListener("abort", () => this.#finish({ error: signal.reason }), { signal: this.#detached.signal });
    this.#stayConnected(options).catch((error) => this.#finish({ error }));
  }

  /** Leaving the loop early detaches. */
  async *[Symbol.asyncIterator](): AsyncGenerator<ExecEvent, void> {
    try {
      while (this.#unread.length > 0 || !this.#outcome) {
        const next = this.#unread.shift();
        if (next && "bytes" in next.event) next.socket?.acknowledge(next.event.bytes.length);
        if (next) yield next.event;
        else await this.#arrived.wait();
      }
      if ("error" in this.#outcome) throw this.#outcome.error;
    } finally {
      this.detach();
    }
  }

  /** Resolves once the data is on its way, which waits while 1 MiB has not been taken. */
  write(data: string | Uint8Array): Promise<void> {
    return this.#input.write(bytesOf(data));
  }

  /** Resolves once the exec's stdin has taken all that was written, or the exec has ended. */
  flush(): Promise<void> {
    return this.#input.flush();
  }

  /** Also flushes. */
  closeStdin(): Promise<void> {
    return this.#input.close();
  }

  async resize({ cols, rows }: TerminalSize): Promise<void> {
    await this.#input.request({ type: "resize", id: ++this.#lastId, cols, rows });
  }

  /** Signals the whole process tree, exactly once even if the connection breaks. */
  kill(signal: SignalName = "SIGKILL"): Promise<void> {
    return this.#input.request({ type: "signal", id: ++this.#lastId, signal });
  }

  /** Leaves the process running. Input that has not been flushed may be lost. */
  detach(): void {
    this.#finish({});
  }

  [Symbol.dispose](): void {
    this.detach();
  }

  #finish(outcome: { error?: unknown }): void {
    if (this.#outcome) return;
    this.#outcome = outcome;
    this.#input.fail(outcome.error ?? new SandplaneError("conflict", "this client has detached"));
    this.#detached.abort();
    this.#socket?.close();
    this.#arrived.notify();
  }

  async #stayConnected(options: AttachOptions): Promise<void> {
    const retry = this.#http.retry(this.#detached.signal);
    while (!this.#outcome) {
      try {
        this.#shedUnread();
        this.#socket = this.#connect(retry);
        await this.#socket.finished();
      } catch (error) {
        const dropped = options.skipDropped ? skipDropped(error, this.#at) : undefined;
        if (dropped) this.#deliver(dropped);
        else await retry.after(error);
      }
    }
  }

  #connect(retry: Retry): AttachSocket {
    const query = { ...this.#at, writer: this.#writer, stdin: this.#input.acknowledged };
    const request = { method: "GET", path: this.#path, query, signal: this.#detached.signal } as const;
    const socket: AttachSocket = new AttachSocket(this.#http, request, {
      open: () => this.#input.sendOn(socket),
      output: (channel, bytes) => {
        const type = channel === Channel.stdout ? "stdout" : "stderr";
        retry.progressed();
        this.#deliver({ type, offset: this.#at[type], bytes }, socket);
        this.#at[type] += bytes.length;
      },
      message: (message) => {
        retry.progressed();
        this.#input.receive(message);
        if (message.type !== "end") return;
        this.#deliver(message);
        this.#finish({});
      },
    });
    return socket;
  }

  #deliver(event: ExecEvent, socket?: AttachSocket): void {
    this.#unread.push({ event, socket });
    this.#arrived.notify();
  }

  /** Each socket brings a new window, so a reader that has stalled would otherwise hold more after every cut. */
  #shedUnread(): void {
    // What came before a gap could not be read again.
    if (this.#unread.at(-1)?.event.type === "dropped") return;
    let bytes = 0;
    const excess = this.#unread.findIndex(({ event }) => {
      bytes += "bytes" in event ? event.bytes.length : 0;
      return bytes > ATTACH.windowBytes;
    });
    for (const { event } of excess === -1 ? [] : this.#unread.splice(excess).reverse()) {
      if (event.type !== "end") this.#at[event.type === "dropped" ? event.stream : event.type] = event.offset;
    }
  }
}
