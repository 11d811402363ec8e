import { once } from "node:events";
import { Agent, type ClientRequest, type IncomingMessage, request as send } from "node:http";
import { isIP, type Socket } from "node:net";
import type { Duplex } from "node:stream";
import { connect, TLSSocket } from "node:tls";
import { bareHost, HEADER_BYTES } from "./answer.ts";
import { type Bindings, Declined } from "./bindings.ts";
import type { Target } from "./index.ts";

const HANDSHAKE_MS = 20_000;
/** They concern one connection, or would let the server answer in a form that cannot be scrubbed. */
const NOT_SENT =
  /^(host|connection|proxy-connection|keep-alive|te|trailer|upgrade|http2-settings|expect|accept-encoding|sec-websocket-extensions)$/i;

export function headerPairs({ rawHeaders }: IncomingMessage): Array<[string, string]> {
  return rawHeaders.flatMap((name, at) => (at % 2 ? [] : [[name, rawHeaders[at + 1] ?? ""] as [string, string]]));
}

/** A client that takes the runner for a proxy sends the whole URL. */
function pathOf({ url = "", headers }: IncomingMessage): string {
  const origin = `http://${headers.host}`;
  return url.startsWith(`${origin}/`) ? url.slice(origin.length) : url;
}

/** A server that has many names goes by these, and would hand the value to another of its sites. */
function checkedHost(request: IncomingMessage, { host, port }: Target): string {
  const { headers, socket } = request;
  const [given, name = "", givenPort = port] = /^(\[[\da-f:.]+\]|[\w.-]+)(?::(\d+))?$/i.exec(headers.host ?? "") ?? [];
  const names = [name, (socket instanceof TLSSocket && socket.servername) || name];
  if (given && pathOf(request).startsWith("/") && Number(givenPort) === port)
    if (names.every((each) => bareHost(each) === bareHost(host))) return given;
  throw new Declined(421, `a request on a connection to ${host}:${port} must name that host, and no other`);
}

async function secure(socket: Socket, host: string): Promise<Duplex> {
  const name = isIP(host) ? {} : { servername: host };
  const secured = connect({ socket, host, ...name, rejectUnauthorized: true, ALPNProtocols: ["http/1.1"] });
  secured.on("error", () => socket.destroy());
  await once(secured, "secureConnect", { signal: AbortSignal.timeout(HANDSHAKE_MS) }).catch((error) => {
    socket.destroy();
    throw error;
  });
  return secured;
}

/** The real server, for one client's connection. It is dialled when a request needs it, and again if it has closed. */
export class Upstream {
  readonly #target: Target;
  readonly #agent = new Agent({ keepAlive: true, maxSockets: 1 });
  #isEncrypted = true;
  #isClosed = false;

  constructor(target: Target, dial: () => Promise<Socket>) {
    this.#target = target;
    const open = async (): Promise<Duplex> => {
      const socket = await dial();
      // Otherwise one that the server has closed would be kept for the next request.
      socket.allowHalfOpen = false;
      const ready = this.#isEncrypted ? await secure(socket, bareHost(target.host)) : socket;
      if (!this.#isClosed) return ready;
      ready.destroy();
      throw new Error("the client has gone");
    };
    this.#agent.createConnection = (_, done) =>
      void open().then(
        (socket) => done?.(null, socket),
        (error) => done?.(error, undefined as never),
      );
  }

  /** Begins the same request with the real values. The caller sends the body. */
  ask(request: IncomingMessage, bindings: Bindings, asWebSocket = false): ClientRequest {
    const { method = "", headers: given } = request;
    const host = checkedHost(request, this.#target);
    const hasBody = "transfer-encoding" in given || Number(given["content-length"]) > 0;
    if (hasBody && asWebSocket) throw new Declined(400, "a WebSocket's handshake has no body");
    this.#isEncrypted = request.socket instanceof TLSSocket;
    const reveal = bindings.revealer(this.#target, this.#isEncrypted);
    const headers = [
      ...["Host", host, "Accept-Encoding", "identity"],
      ...headerPairs(request).flatMap(([name, text]) => (NOT_SENT.test(name) ? [] : [name, reveal.header(text)])),
    ];
    if (asWebSocket) headers.push("Connection", "Upgrade", "Upgrade", "websocket");
    // A server that skipped this body would take it for the start of the next request, and that one's values for data.
    else if (hasBody && !method.startsWith("P")) headers.push("Connection", "close");
    // Node would send an empty body in chunks, which some servers refuse.
    else if (!hasBody && method.startsWith("P") && !given["content-length"]) headers.push("Content-Length", "0");
    return send({
      agent: this.#agent,
      method,
      path: reveal.url(pathOf(request)),
      headers,
      maxHeaderSize: HEADER_BYTES,
    });
  }

  close(): void {
    this.#isClosed = true;
    this.#agent.destroy();
  }
}
