import { once } from "node:events";
import { createServer, type IncomingMessage, type RequestListener, type ServerResponse } from "node:http";
import type { Duplex } from "node:stream";
import { TLSSocket } from "node:tls";
import type { Authority } from "./authority.ts";
import type { Target } from "./index.ts";

const TLS_HANDSHAKE = 0x16;
/** Several of the longest records. */
const MOST_UNDECRYPTED = 128 * 1024;
export const HEADER_BYTES = 64 * 1024;

/** As in a certificate: in lower case, with no brackets and no last dot. */
export const bareHost = (host: string): string => host.toLowerCase().replace(/^\[|\]$|\.$/g, "");

export interface Answers {
  request: RequestListener;
  /** Without it, a WebSocket's handshake is a request like any other. */
  webSocket?: (request: IncomingMessage, socket: Duplex, head: Buffer) => void;
}

type Done = (error?: Error | null) => void;

/** Node does not count an empty write as under way. Over a stream, an alert sent during one fails an assertion. */
class NoEmptyWrites extends TLSSocket {
  override _write(chunk: Buffer | string, encoding: BufferEncoding, done: Done): void {
    if (chunk.length === 0) done();
    else super._write(chunk, encoding, done);
  }

  override _writev(chunks: Array<{ chunk: Buffer | string; encoding: BufferEncoding }>, done: Done): void {
    if (chunks.every(({ chunk }) => chunk.length === 0)) done();
    else super._writev?.(chunks, done);
  }
}

/** After a bad record or the client's goodbye, Node decrypts no more, and yet reads on and keeps it all. */
function closeWhenStuck(client: Duplex, secure: TLSSocket): void {
  let [decrypted, since] = [0, 0];
  client.on("data", ({ length }: Buffer) => {
    since = secure.bytesRead > decrypted ? 0 : since + length;
    decrypted = secure.bytesRead;
    if (since > MOST_UNDECRYPTED) client.destroy();
  });
}

/** Plays the target to a client that speaks HTTP or HTTPS, and closes on any other. */
export function answerAs(target: Target, client: Duplex, authority: Authority, { request, webSocket }: Answers): void {
  const close = (): void => void client.destroy();
  const options = {
    maxHeaderSize: HEADER_BYTES,
    keepAliveTimeout: 0,
    shouldUpgradeCallback: ({ method, headers }: IncomingMessage) =>
      webSocket !== undefined && method === "GET" && headers.upgrade?.toLowerCase() === "websocket",
  };
  const server = createServer(options, request).on("clientError", close);
  if (webSocket) server.on("upgrade", webSocket);

  async function accept(): Promise<void> {
    await once(client, "readable");
    const first: Buffer | null = client.read();
    if (!first) return close();
    client.unshift(first);
    if (first[0] !== TLS_HANDSHAKE) return void server.emit("connection", client);
    const secureContext = await authority.contextFor(bareHost(target.host));
    if (client.destroyed) return;
    const secure = new NoEmptyWrites(client, { isServer: true, secureContext, ALPNProtocols: ["http/1.1"] });
    closeWhenStuck(client, secure);
    server.emit("connection", secure.on("error", close).on("close", close));
  }
  client.on("error", close);
  accept().catch(close);
}

/** Some clients show only the status line, so the reason is there too. */
export function explain(response: ServerResponse, status: number, why: string): void {
  const body = `sandplane: ${why}\n`;
  const headers = { "content-type": "text/plain; charset=utf-8", "content-length": Buffer.byteLength(body) };
  response.writeHead(status, why.replace(/[^ -~]/g, "?").slice(0, 500), { ...headers, connection: "close" }).end(body);
}
