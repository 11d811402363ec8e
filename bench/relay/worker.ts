// Runs on workerd: the least that carries a WebSocket's frames through a Durable Object to an HTTP response.
import type * as Workers from "@cloudflare/workers-types/index.ts";

declare const Response: typeof Workers.Response;
declare const WebSocketPair: typeof Workers.WebSocketPair;
declare const IdentityTransformStream: typeof Workers.IdentityTransformStream;

/** Acknowledging only every so often keeps the sender's window open with few messages. */
const ACK_BYTES = 2 ** 20;

export class Relay {
  #sender: Workers.WebSocket | undefined;

  fetch(request: Workers.Request): Workers.Response {
    if (request.headers.get("upgrade") === "websocket") {
      const { 0: client, 1: server } = new WebSocketPair();
      server.binaryType = "arraybuffer";
      server.accept();
      this.#sender = server;
      return new Response(null, { status: 101, webSocket: client });
    }
    if (!this.#sender) return new Response("No sender is connected", { status: 503 });
    return relay(this.#sender, new URL(request.url).searchParams);
  }
}

function relay(sender: Workers.WebSocket, query: URLSearchParams): Workers.Response {
  const bytes = Number(query.get("bytes"));
  const { readable, writable } = new IdentityTransformStream();
  const writer = writable.getWriter();
  let written = 0;
  let acknowledged = 0;

  async function forward({ data }: Workers.MessageEvent): Promise<void> {
    const frame = data as ArrayBuffer;
    const { byteLength } = frame;
    await writer.write(frame);
    written += byteLength;
    if (written === bytes) {
      sender.removeEventListener("message", forward);
      await writer.close();
    } else if (written - acknowledged >= ACK_BYTES) {
      acknowledged = written;
      sender.send(JSON.stringify({ acknowledged }));
    }
  }

  sender.addEventListener("message", forward);
  sender.send(JSON.stringify({ bytes, frameBytes: Number(query.get("frameBytes")) }));
  return new Response(readable, { headers: { "content-type": "application/octet-stream" } });
}

export default {
  fetch(request: Workers.Request, env: { RELAY: Workers.DurableObjectNamespace }): Promise<Workers.Response> {
    return env.RELAY.getByName("relay").fetch(request);
  },
};
