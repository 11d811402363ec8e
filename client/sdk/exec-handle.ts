import type { Encoding, Exec, SignalName, TerminalSize } from "../../protocol/api/execs.ts";
import { NO_BYTES } from "../../protocol/bytes.ts";
import { Attachment, type AttachOptions } from "./attach.ts";
import { type EventOptions, type ExecEvent, readEvents } from "./events.ts";
import { type CallOptions, type Http, segment } from "./http.ts";
import { type OutputOptions, readOutput } from "./output.ts";
import { bytesOf, Stdin } from "./stdin.ts";

export interface ResultOptions extends CallOptions {
  /** With `base64`, the result's `stdout` and `stderr` hold exact bytes instead of text. */
  encoding?: Encoding | undefined;
}

/** An exec, running or ended. Iterating over it gives its events from the start. */
export class ExecHandle implements AsyncIterable<ExecEvent> {
  readonly id: string;
  readonly #http: Http;
  readonly #path: string;
  readonly #stdin: Stdin;

  constructor(http: Http, execsPath: string, id: string, stdinOffset: number | undefined) {
    this.id = id;
    this.#http = http;
    this.#path = `${execsPath}/${segment(id)}`;
    this.#stdin = new Stdin(http, this.#path, stdinOffset);
  }

  /** Output as it comes, and last of all the end. */
  events(options: EventOptions = {}): AsyncGenerator<ExecEvent, void> {
    return readEvents(this.#http, this.#path, options);
  }

  [Symbol.asyncIterator](): AsyncGenerator<ExecEvent, void> {
    return this.events();
  }

  /** Opens a WebSocket for input, output, resizes and signals, where each write would otherwise be a request. */
  attach(options: AttachOptions = {}): Attachment {
    return new Attachment(this.#http, this.#path, options);
  }

  stdout(options: OutputOptions = {}): ReadableStream<Uint8Array> {
    return readOutput(this.#http, this.#path, "stdout", options);
  }

  stderr(options: OutputOptions = {}): ReadableStream<Uint8Array> {
    return readOutput(this.#http, this.#path, "stderr", options);
  }

  /** Needs `openStdin`. Resolves once the data is taken, which waits while the process does not read. */
  write(data: string | Uint8Array, { signal }: CallOptions = {}): Promise<void> {
    return this.#stdin.send(bytesOf(data), false, signal);
  }

  closeStdin({ signal }: CallOptions = {}): Promise<void> {
    return this.#stdin.send(NO_BYTES, true, signal);
  }

  /** Signals the whole process tree. Only SIGKILL is retried, since a process may count any other. */
  kill(name: SignalName = "SIGKILL", { signal }: CallOptions = {}): Promise<void> {
    const once = name !== "SIGKILL";
    return this.#http.call({ method: "POST", path: `${this.#path}/kill`, body: { signal: name }, once, signal });
  }

  /** Needs `pty`. */
  resize({ cols, rows }: TerminalSize, { signal }: CallOptions = {}): Promise<void> {
    return this.#http.call({ method: "POST", path: `${this.#path}/resize`, body: { cols, rows }, signal });
  }

  /** The exec as it is now: `end` is null while it runs. */
  get({ encoding, signal }: ResultOptions = {}): Promise<Exec> {
    return this.#http.call({ method: "GET", path: this.#path, query: { encoding }, signal });
  }

  wait({ encoding, signal }: ResultOptions = {}): Promise<EndedExec> {
    return this.#http.call({ method: "GET", path: this.#path, query: { wait: true, encoding }, patient: true, signal });
  }
}

export type EndedExec = Exec & { end: NonNullable<Exec["end"]> };
