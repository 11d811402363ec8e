import type { ClientMessage } from "../../protocol/api/execs.ts";
import { ATTACH, ATTACH_PROTOCOL, AttachClose, type ServerMessage, TOKEN_PROTOCOL } from "../../protocol/attach.ts";
import { toBytes } from "../../protocol/bytes.ts";
import { hasCode, SandplaneError } from "../../protocol/errors.ts";
import { toBase64 } from "./base64.ts";
import type { ApiRequest, Http } from "./http.ts";

/** In heartbeats, not by the clock, so that a stall of this process is not taken for the server's silence. */
const SILENT_BEATS = 3;
/** Before it answers an upgrade, the server may wait for the runner. */
const OPENING_BEATS = 7;

export interface SocketListener {
  open(): void;
  output(channel: number, bytes: Uint8Array): void;
  message(message: ServerMessage): void;
}

export function tokenProtocol(token: string): string {
  return TOKEN_PROTOCOL + toBase64(toBytes(token)).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
}

/** One connection of an attachment. */
export class AttachSocket {
  readonly #http: Http;
  readonly #request: ApiRequest;
  readonly #socket: WebSocket;
  readonly #closed = Promise.withResolvers<number | undefined>();
  readonly #watch: ReturnType<typeof setInterval>;
  readonly #listening = new AbortController();
  #opened = false;
  #beatsLeft = OPENING_BEATS;
  #error: SandplaneError | undefined;
  #consumed = 0;
  #owed = { bytes: 0, messages: 0 };

  constructor(http: Http, request: ApiRequest, listener: SocketListener) {
    const { url, token } = http.locate(request);
    const socket = new WebSocket(url.replace(/^http/, "ws"), [ATTACH_PROTOCOL, tokenProtocol(token)]);
    const { signal } = this.#listening;
    this.#http = http;
    this.#request = request;
    this.#socket = socket;
    this.#watch = setInterval(() => this.#beatsLeft-- > 0 || this.close(), ATTACH.heartbeatMs);
    socket.binaryType = "arraybuffer";
    const opened = (): void => {
      this.#opened = true;
      this.#beatsLeft = SILENT_BEATS;
      listener.open();
    };
    socket.addEventListener("open", opened, { signal });
    socket.addEventListener("message", ({ data }) => this.#receive(data, listener), { signal });
    socket.addEventListener("close", ({ code }) => this.close(code), { signal });
    socket.addEventListener("error", () => this.close(), { signal });
  }

  /** Resolves if the server asked for a new socket, and otherwise fails with the reason why this one closed. */
  async finished(): Promise<void> {
    if ((await this.#closed.promise) === AttachClose.reconnect) return;
    if (!this.#opened) await this.#learnRefusal();
    throw this.#error ?? new SandplaneError("disconnected", `the WebSocket ${this.#opened ? "broke" : "did not open"}`);
  }

  send(message: ClientMessage | Uint8Array<ArrayBuffer>): void {
    if (this.#socket.readyState !== this.#socket.OPEN) return;
    this.#socket.send(message instanceof Uint8Array ? message : JSON.stringify(message));
  }

  /** One of its messages has been consumed. */
  acknowledge(bytes: number): void {
    this.#consumed += bytes;
    this.#owed.bytes += bytes;
    if (++this.#owed.messages < ATTACH.windowMessages / 4 && this.#owed.bytes < ATTACH.windowBytes / 4) return;
    this.#owed = { bytes: 0, messages: 0 };
    this.send({ type: "ack", bytes: this.#consumed });
  }

  /** Does not wait for the other side, which may never answer. */
  close(code?: number): void {
    clearInterval(this.#watch);
    this.#listening.abort();
    this.#closed.resolve(code);
    this.#socket.close();
  }

  #receive(data: string | ArrayBuffer, listener: SocketListener): void {
    this.#beatsLeft = SILENT_BEATS;
    if (typeof data !== "string") {
      const bytes = new Uint8Array(data);
      listener.output(bytes[0] ?? 0, bytes.subarray(1));
      return;
    }
    const message: ServerMessage = JSON.parse(data);
    if (message.type === "error") this.#error = SandplaneError.from(message.error);
    else listener.message(message);
  }

  /** A WebSocket hides the answer to its upgrade. The same request without the upgrade gets the same error. */
  async #learnRefusal(): Promise<void> {
    try {
      await (await this.#http.open(this.#request)).body?.cancel();
    } catch (error) {
      if (!hasCode(error, "invalid") || error.details.field !== "upgrade") throw error;
    }
  }
}
