import { once } from "node:events";
import { createServer, type IncomingMessage, type RequestListener } from "node:http";
import { createServer as createSecureServer } from "node:https";
import type { AddressInfo } from "node:net";

/** A runner refuses loopback, where the tests' servers are, unless its settings allow it. */
export const ALLOW_LOOPBACK = { SANDPLANE__SOURCES__ALLOWED_ADDRESSES: "127.0.0.1" };

export interface ServerOptions {
  /** Another loopback address than 127.0.0.1. */
  host?: string;
  tls?: { key: Buffer; cert: Buffer };
}

/** A server on loopback that remembers who came. */
export async function startServer(handle: RequestListener, { host = "127.0.0.1", tls }: ServerOptions = {}) {
  const server = tls ? createSecureServer(tls) : createServer();
  const seen = { connections: 0, open: 0, requests: [] as IncomingMessage[] };
  server.on("connection", (socket) => {
    seen.connections++;
    seen.open++;
    socket.on("close", () => seen.open--);
  });
  server.on("request", (request) => seen.requests.push(request)).on("request", handle);
  await once(server.listen(0, host), "listening");
  const url = `${tls ? "https" : "http"}://${host}:${(server.address() as AddressInfo).port}`;
  const stop = () => void server.close().closeAllConnections();
  return { url, seen, stop };
}
