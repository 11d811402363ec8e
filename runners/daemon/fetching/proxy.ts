import { createServer, type IncomingHttpHeaders, type IncomingMessage, request, type ServerResponse } from "node:http";
import type { Duplex } from "node:stream";
import { pipeline } from "node:stream/promises";
import { SandplaneError } from "../../../protocol/errors.ts";

const HOP_BY_HOP = /^(connection|keep-alive|proxy-.*|te|trailer|upgrade|expect)$/;
const REFUSAL = "HTTP/1.1 502 Bad Gateway\r\nconnection: close\r\ncontent-length: 0\r\n\r\n";

export interface ProxyOptions {
  dial(url: URL, signal: AbortSignal): Promise<Duplex>;
  /** Why a request got no connection. The client only sees a 502. */
  onRefusal(error: unknown): void;
}

function forwarded(headers: IncomingHttpHeaders): IncomingHttpHeaders {
  return {
    ...Object.fromEntries(Object.entries(headers).filter(([name]) => !HOP_BY_HOP.test(name))),
    connection: "close",
  };
}

/**
 * An HTTP proxy, for CONNECT and plain requests. It returns what serves one client's connection.
 * Each connection leads to at most one outward, which ends with it.
 */
export function createProxy({ dial, onRefusal }: ProxyOptions): (client: Duplex) => void {
  const dialled = new WeakSet<Duplex>();

  async function reach(client: Duplex, url: URL | null): Promise<Duplex | undefined> {
    if (dialled.has(client)) return void client.destroy();
    dialled.add(client);
    const left = new AbortController();
    client.on("close", () => left.abort());
    try {
      if (!url) throw new SandplaneError("forbidden", "only http and https URLs can be fetched");
      return await dial(url, left.signal);
    } catch (error) {
      if (!client.destroyed) onRefusal(error);
      return void client.end(REFUSAL).resume();
    }
  }

  async function tunnel(asked: IncomingMessage, client: Duplex, head: Buffer): Promise<void> {
    const socket = await reach(client, URL.parse(`https://${asked.url}`));
    if (!socket) return;
    client.write("HTTP/1.1 200 Connection Established\r\n\r\n");
    socket.write(head);
    // A failure to send must not cut off an answer that has already come.
    client.pipe(socket);
    await pipeline(socket, client);
  }

  async function forward(asked: IncomingMessage, reply: ServerResponse): Promise<void> {
    const url = asked.url?.startsWith("http://") ? URL.parse(asked.url) : null;
    const socket = await reach(asked.socket, url);
    if (!socket || !url) return;
    const answer = await new Promise<IncomingMessage>((resolve, reject) => {
      const headers = { ...forwarded(asked.headers), host: url.host };
      const options = {
        createConnection: () => socket,
        method: asked.method,
        path: url.pathname + url.search,
        headers,
      };
      asked.pipe(request(options, resolve).on("error", reject));
    });
    await pipeline(answer, reply.writeHead(answer.statusCode ?? 502, answer.statusMessage, forwarded(answer.headers)));
  }

  const server = createServer()
    .on("connect", (asked, client, head) => tunnel(asked, client, head).catch(() => client.destroy()))
    .on("request", (asked, reply) => forward(asked, reply).catch(() => asked.socket.destroy()));
  return (client) => void server.emit("connection", client);
}
