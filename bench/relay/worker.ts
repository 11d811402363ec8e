// Runs on workerd: the least that carries a WebSocket's frames through a Durable Object to an HTTP response,
// and a request's body the other way.
import type * as Workers from "@cloudflare/workers-types/index.ts";
import { ACK_BYTES, WINDOW_BYTES } from "./window.ts";

declare const Response: typeof Workers.Response;
declare const WebSocketPair: typeof Workers.WebSocketPair;
declare const IdentityTransformStream: typeof Workers.IdentityTransformStream;

export class Relay {
  #sender: Workers.WebSocket | undefined;

  fetch(request: Workers.Request): Workers.Response | Promise<Workers.Response> {
    if (request.headers.get("upgrade") === "websocket") {
      const { 0: client, 1: server } = new WebSocketPair();
      server.binaryType = "arraybuffer";
      server.accept();
      this.#sender = server;
      return new Response(null, { status: 101, webSocket: client });
    }
    if (!this.#sender) return new Response("No sender is connected", { status: 503 });
    const { pathname, searchParams } = new URL(request.url);
    if (pathname === "/empty") return new Response(null, { status: 204 });
    return request.body ? upload(this.#sender, request.body, searchParams) : download(this.#sender, searchParams);
  }
}

/** Answers, with the count, once the other end has every byte. */
async function upload(
  receiver: Workers.WebSocket,
  body: Workers.ReadableStream,
  query: URLSearchParams,
): Promise<Workers.Response> {
  const frameBytes = Number(query.get("frameBytes"));
  const reader = body.getReader({ mode: "byob" });
  let sent = 0;
  let acknowledged = 0;
  let wake = (): void => {};
  const onAck = ({ data }: Workers.MessageEvent): void => {
    acknowledged = Number(data);
    wake();
  };
  const untilInFlight = async (most: number): Promise<void> => {
    while (sent - acknowledged > most) {
      await new Promise<void>((resolve) => {
        wake = resolve;
      });
    }
  };

  receiver.addEventListener("message", onAck);
  receiver.send(JSON.stringify({ expect: Number(query.get("bytes")) }));
  for (let buffer = new ArrayBuffer(frameBytes); ; ) {
    const { value } = await reader.readAtLeast(frameBytes, new Uint8Array(buffer));
    if (!value?.length) break;
    receiver.send(value);
    sent += value.length;
    buffer = value.buffer;
    await untilInFlight(WINDOW_BYTES);
  }
  await untilInFlight(0);
  receiver.removeEventListener("message", onAck);
  return new Response(String(acknowledged));
}

function download(sender: Workers.WebSocket, query: URLSearchParams): Workers.Response {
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
