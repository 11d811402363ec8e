import { type AttachQuery, ClientMessage, type ClientRequest, type StreamName } from "../../../protocol/api/execs.ts";
import { Turns } from "../../../protocol/async.ts";
import { ATTACH, AttachClose, type ServerMessage } from "../../../protocol/attach.ts";
import { concat } from "../../../protocol/bytes.ts";
import { Channel } from "../../../protocol/call.ts";
import { hasCode, SandplaneError } from "../../../protocol/errors.ts";
import { newId } from "../../../protocol/ids.ts";
import type { ExecRef } from "../../../protocol/link.ts";
import type { Caller } from "../../access/caller.ts";
import { disclose } from "../../db/database.ts";
import { parse } from "../../http/parse.ts";
import { RunnerClient } from "../../hub/client.ts";
import { closeQuietly } from "../../hub/socket.ts";
import { isGated } from "../../policy/policy.ts";
import { type Address, addressOf } from "../../sandboxes/lookup.ts";
import { killExec, resizeExec } from "../execs.ts";
import { OutputReader } from "../reader.ts";
import { Budget } from "./budget.ts";
import { Feed } from "./feed.ts";
import { upgradeHeaders } from "./handshake.ts";
import { OutputWindow } from "./window.ts";

function parseMessage(text: string): ClientMessage {
  if (text.length > ATTACH.textLength) {
    throw new SandplaneError("too_large", `a text message is limited to ${ATTACH.textLength} characters`);
  }
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch {
    throw new SandplaneError("invalid", "a text message must be JSON: send stdin as binary messages");
  }
  return parse(ClientMessage, value, "message");
}

/** One attached client, from its upgrade to its close. The process depends on none of this. */
class Session {
  readonly #caller: Caller;
  readonly #ref: ExecRef;
  readonly #writer: string;
  readonly #over = new AbortController();
  readonly #budget = new Budget(() => this.#close(AttachClose.reconnect, "reconnect"));
  readonly #window = new OutputWindow();
  readonly #requests = new Turns();
  readonly #feed: Feed;
  readonly #gated: boolean;
  #socket: WebSocket | undefined;
  #openRequests = 0;

  constructor(caller: Caller, address: Address, ref: ExecRef, { writer = newId("rq"), stdin = 0 }: AttachQuery) {
    const [env, signal] = [this.#budget.meter(caller.env), AbortSignal.any([caller.signal, this.#over.signal])];
    this.#caller = { ...caller, env, signal };
    this.#ref = ref;
    this.#gated = isGated(caller, address);
    this.#writer = writer;
    this.#feed = new Feed({
      runner: new RunnerClient(env, address.runnerId, signal, caller.tenantId),
      ref,
      writer,
      offset: stdin,
      signal,
      cleared: () => this.#cleared(),
      tell: (message) => this.#tell(message),
    });
  }

  /** A plain request fails as an upgrade would, because a browser's WebSocket does not tell why it was refused. */
  async open(request: Request, { stdout = 0, stderr = 0 }: AttachQuery): Promise<Response> {
    try {
      const reader = await OutputReader.open(this.#caller, this.#ref, { stdout, stderr }, true);
      const headers = upgradeHeaders(request);
      const { 0: theirs, 1: ours } = new WebSocketPair();
      this.#serve(ours, reader);
      return new Response(null, { status: 101, webSocket: theirs, headers });
    } catch (error) {
      this.#fail(error);
      throw error;
    }
  }

  #serve(socket: WebSocket, reader: OutputReader): void {
    this.#socket = socket;
    socket.binaryType = "arraybuffer";
    socket.addEventListener("message", ({ data }) => this.#receive(data));
    for (const event of ["close", "error"] as const)
      socket.addEventListener(event, () => this.#close(AttachClose.ended, ""));
    socket.accept();
    const heartbeat = setInterval(() => this.#tell({ type: "heartbeat" }), ATTACH.heartbeatMs);
    this.#feed.run().catch((error) => this.#fail(error));
    this.#caller.lease
      .during(reader.copyTo((stream, bytes) => this.#sendOutput(stream, bytes)))
      .then((exec) => {
        this.#tell({ type: "end", exec });
        this.#close(AttachClose.ended, "ended");
      })
      .catch((error) => this.#fail(error))
      .finally(() => clearInterval(heartbeat));
  }

  async #sendOutput(stream: StreamName, bytes: Uint8Array): Promise<void> {
    await this.#window.take(bytes.length);
    if (this.#caller.lease.expired) await this.#caller.lease.renew();
    this.#socket?.send(concat([Uint8Array.of(Channel[stream]), bytes]));
    this.#budget.noteMessage(bytes.length);
  }

  #receive(data: string | ArrayBuffer): void {
    if (!this.#socket) return;
    try {
      if (typeof data === "string") this.#obey(parseMessage(data));
      else this.#input(() => this.#feed.push(new Uint8Array(data)));
      this.#budget.noteMessage(typeof data === "string" ? data.length : data.byteLength);
    } catch (error) {
      this.#fail(error);
    }
  }

  /** What has not been typed yet cannot be approved. */
  #input(give: () => void): void {
    const refusal = (): SandplaneError =>
      new SandplaneError("forbidden", "at the read_only tier, input needs approval: send it by the stdin route");
    if (this.#gated) this.#tell({ type: "stdin_closed", error: refusal().toJSON() });
    else give();
  }

  #obey(message: ClientMessage): void {
    if (message.type === "ack") this.#window.acknowledge(message.bytes);
    else if (message.type === "eof") this.#input(() => this.#feed.end());
    else if (++this.#openRequests <= ATTACH.openRequests) void this.#requests.take(() => this.#answer(message));
    else throw new SandplaneError("rate_limited", `at most ${ATTACH.openRequests} requests may be unanswered`);
  }

  /** Resizes and signals go by calls of their own, so that input which the process does not read cannot block them. */
  async #answer(request: ClientRequest): Promise<void> {
    if (!this.#socket) return;
    const [caller, { id }] = [this.#caller, request];
    try {
      if (caller.lease.expired) await caller.lease.renew();
      if (request.type === "signal") await killExec(caller, this.#ref, request.signal, `${this.#writer}/${id}`);
      else await resizeExec(caller, this.#ref, { cols: request.cols, rows: request.rows }, true);
      this.#tell({ type: "answer", id });
    } catch (error) {
      if (!hasCode(error, "conflict", "not_found", "sandbox_paused")) return this.#fail(error);
      this.#tell({ type: "answer", id, error: error.toJSON() });
    }
    this.#openRequests--;
  }

  /** Input never overtakes an earlier resize or signal, nor passes on an old lease. */
  async #cleared(): Promise<void> {
    if (this.#requests.busy) await this.#requests.take(() => {});
    if (this.#caller.lease.expired) await this.#caller.lease.renew();
  }

  #tell(message: ServerMessage): void {
    try {
      this.#socket?.send(JSON.stringify(message));
    } catch {
      // It has closed, and its event is on the way.
    }
  }

  #fail(error: unknown): void {
    if (this.#socket?.readyState === WebSocket.OPEN) this.#tell({ type: "error", error: disclose(error).toJSON() });
    this.#close(AttachClose.failed, "failed");
  }

  #close(code: number, reason: string): void {
    if (this.#socket) closeQuietly(this.#socket, code, reason);
    this.#socket = undefined;
    this.#over.abort();
    this.#window.close();
    this.#budget.close();
  }
}

export async function attach(caller: Caller, ref: ExecRef, query: AttachQuery, request: Request): Promise<Response> {
  return new Session(caller, await addressOf(caller, ref.sandboxId), ref, query).open(request, query);
}
