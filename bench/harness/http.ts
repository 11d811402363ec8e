import { once } from "node:events";
import { Agent, type ClientRequest, type IncomingMessage, type RequestOptions, request } from "node:http";
import type { Socket } from "node:net";
import { WebSocket } from "ws";
import { defer } from "./cleanup.ts";

/** workerd closes a connection after 5 s unused. Closing it first avoids sending into that close. */
const KEEP_ALIVE_MS = 4000;
const SILENCE_MS = 120_000;

type Fields = Record<string, string>;
type OnChunk = (chunk: Buffer) => void;
type Endpoint = Pick<RequestOptions, "host" | "port" | "socketPath" | "signal"> & { token?: string };

/** The one HTTP client that drives every contender. Any status outside 2xx throws. */
export class Http {
  readonly token: string | undefined;
  readonly #options: RequestOptions;
  readonly #headers: Record<string, string>;

  constructor({ token, ...endpoint }: Endpoint) {
    const agent = new Agent({ keepAlive: true, timeout: KEEP_ALIVE_MS });
    defer(() => agent.destroy());
    this.token = token;
    this.#options = { ...endpoint, agent };
    this.#headers = token ? { authorization: `Bearer ${token}` } : {};
  }

  /** A Buffer is sent as it is, and any other body as JSON. */
  async send(method: string, path: string, body?: object, headers?: Fields): Promise<string> {
    return String(await bodyOf(await successOf(this.#open(method, path, body, headers))));
  }

  async json<Answer>(method: string, path: string, body?: object, headers?: Fields): Promise<Answer> {
    return JSON.parse(await this.send(method, path, body, headers)) as Answer;
  }

  async bytes(path: string, headers?: Fields): Promise<Buffer> {
    return bodyOf(await successOf(this.#open("GET", path, undefined, headers)));
  }

  async stream(path: string, body: Buffer, headers: Fields, onChunk: OnChunk): Promise<void> {
    await drain(await successOf(this.#open("POST", path, body, headers)), onChunk);
  }

  /** Not open yet, so that the caller can listen before the first message. */
  webSocket(path: string): WebSocket {
    const { host, port } = this.#options;
    return new WebSocket(`ws://${host}:${port}${path}`, { headers: this.#headers, perMessageDeflate: false });
  }

  /** Reads a body to its end without keeping it, and returns its length. */
  async countBytes(path: string): Promise<number> {
    let bytes = 0;
    await drain(await successOf(this.#open("GET", path)), (chunk) => {
      bytes += chunk.length;
    });
    return bytes;
  }

  /** Takes over the connection, as the engines' own clients do for an exec, and reads it to its end. */
  hijack(path: string, body: object, onChunk: OnChunk): Promise<void> {
    const outgoing = this.#open("POST", path, body, { connection: "Upgrade", upgrade: "tcp" });
    return new Promise((resolve, reject) => {
      successOf(outgoing).then(() => reject(new Error(`POST ${path} did not upgrade`)), reject);
      outgoing.on("upgrade", (_response: IncomingMessage, socket: Socket, head: Buffer) => {
        socket.on("timeout", () => socket.destroy(silence(outgoing)));
        onChunk(head);
        resolve(drain(socket, onChunk));
      });
    });
  }

  #open(method: string, path: string, body?: object, extraHeaders?: Fields): ClientRequest {
    const isJson = body !== undefined && !Buffer.isBuffer(body);
    const headers = { ...this.#headers, ...extraHeaders, ...(isJson && { "content-type": "application/json" }) };
    const outgoing = request({ ...this.#options, method, path, headers, timeout: SILENCE_MS });
    outgoing.on("timeout", () => outgoing.destroy(silence(outgoing)));
    return outgoing.end(isJson ? JSON.stringify(body) : body);
  }
}

function silence({ method, path }: ClientRequest): Error {
  return new Error(`${method} ${path} was silent for ${SILENCE_MS} ms`);
}

async function successOf(outgoing: ClientRequest): Promise<IncomingMessage> {
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    outgoing.on("response", resolve).on("error", reject);
  });
  if ((response.statusCode as number) < 300) return response;
  throw new Error(`${outgoing.method} ${outgoing.path} answered ${response.statusCode}: ${await bodyOf(response)}`);
}

async function drain(source: IncomingMessage | Socket, onChunk: OnChunk): Promise<void> {
  await once(source.on("data", onChunk), "end");
}

async function bodyOf(response: IncomingMessage): Promise<Buffer> {
  const chunks: Buffer[] = [];
  await drain(response, (chunk) => chunks.push(chunk));
  return Buffer.concat(chunks);
}
