import { ATTACH_PROTOCOL } from "../../protocol/attach.ts";
import type { Call } from "../../protocol/call.ts";
import { SandplaneError } from "../../protocol/errors.ts";
import { Peer } from "../../protocol/peer.ts";
import { type ForwardMethods, PORT_LIMITS, untilOpened } from "../../protocol/ports.ts";
import { TunnelChannel } from "../../protocol/tunnel.ts";
import { tokenProtocol } from "./attach-socket.ts";
import type { ApiRequest, CallOptions, Http } from "./http.ts";

const KEEP_ALIVE_MS = 30_000;

/** Closing `writable` ends only that direction. Aborting it, or cancelling `readable`, ends both. */
export interface PortConnection {
  readable: ReadableStream<Uint8Array>;
  writable: WritableStream<Uint8Array>;
}

function streamsOf(call: Call): PortConnection {
  const cancel = (): void => call.cancel();
  const pull = async (controller: ReadableStreamDefaultController<Uint8Array>): Promise<void> => {
    const chunk = await call.read();
    if (chunk?.channel === TunnelChannel.data) controller.enqueue(chunk.bytes);
    else controller.close();
  };
  return {
    readable: new ReadableStream({ pull, cancel }, { highWaterMark: 0 }),
    // A copy, because a writer may use its buffer again once the write has resolved.
    writable: new WritableStream({
      write: (bytes) => call.send(TunnelChannel.data, new Uint8Array(bytes)),
      close: () => call.end(),
      abort: cancel,
    }),
  };
}

/** Undefined if the socket does not open. */
function dial(url: string, token: string): Promise<Peer<ForwardMethods> | undefined> {
  const socket = new WebSocket(url.replace(/^http/, "ws"), [ATTACH_PROTOCOL, tokenProtocol(token)]);
  const keepAlive = setInterval(() => socket.readyState === socket.OPEN && socket.send(""), KEEP_ALIVE_MS);
  socket.binaryType = "arraybuffer";
  return new Promise((resolve) => {
    const peer = new Peer<ForwardMethods>({
      side: "dialer",
      send: (bytes) => socket.send(bytes as Uint8Array<ArrayBuffer>),
      close: () => {
        clearInterval(keepAlive);
        socket.close();
        resolve(undefined);
      },
    });
    socket.addEventListener("open", () => resolve(peer));
    socket.addEventListener("message", ({ data }) => peer.receive(new Uint8Array(data)));
    socket.addEventListener("close", ({ reason }) => peer.close(reason || "the WebSocket closed"));
    socket.addEventListener("error", () => peer.close("the WebSocket broke"));
  });
}

/** Leave to reach one port. If it needed approval, it lasts for 12 to 18 hours. */
export class Forward {
  readonly #http: Http;
  readonly #request: ApiRequest;

  private constructor(http: Http, request: ApiRequest) {
    this.#http = http;
    this.#request = request;
  }

  static async open(http: Http, path: string, { signal }: CallOptions = {}): Promise<Forward> {
    // Rounded, so that a forward which is started again after its approval asks for the same.
    const step = PORT_LIMITS.approvedForwardMs / 4;
    const request: ApiRequest = { method: "GET", path, query: { until: (Math.floor(Date.now() / step) + 3) * step } };
    await http.call({ ...request, signal });
    return new Forward(http, request);
  }

  /** One TCP connection. It is not resumed if a link is cut. */
  async connect(): Promise<PortConnection> {
    const { url, token } = this.#http.locate(this.#request);
    const peer = await dial(url, token);
    if (!peer) {
      // A WebSocket hides the answer to its upgrade. The same request without the upgrade gets the same error.
      await this.#http.open(this.#request);
      throw new SandplaneError("disconnected", "the WebSocket did not open");
    }
    const call = peer.open("connect", null);
    call.onClose(() => peer.close("the connection has ended"));
    await untilOpened(call);
    return streamsOf(call);
  }
}
