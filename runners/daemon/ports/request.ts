import { type ClientRequest, type IncomingMessage, request } from "node:http";
import type { Duplex } from "node:stream";
import { toBytes } from "../../../protocol/bytes.ts";
import type { Call } from "../../../protocol/call.ts";
import { messageOf, SandplaneError } from "../../../protocol/errors.ts";
import {
  MARK,
  MessageKind,
  PORT_LIMITS,
  type PortRequest,
  type ResponseHead,
  sendMessage,
  untilOpened,
} from "../../../protocol/ports.ts";
import { TunnelChannel } from "../../../protocol/tunnel.ts";
import { portStream } from "./stream.ts";

interface ClientOptions {
  createConnection(): Duplex;
  headers: Record<string, string>;
  maxHeaderSize: number;
}

/** Node has a header's bytes as Latin-1, and workerd as UTF-8. */
const recode = (text: string, from: BufferEncoding, to: BufferEncoding): string => Buffer.from(text, from).toString(to);

/** Waits for the connection, and gives what makes a client of Node's use it and no other. */
export async function clientOptions(call: Call, connection: Call, { headers }: PortRequest): Promise<ClientOptions> {
  await untilOpened(connection);
  await call.send(TunnelChannel.opened, MARK);
  const recoded = Object.entries(headers).map(([name, value]) => [name, recode(value, "utf8", "latin1")]);
  return {
    createConnection: () => portStream(connection),
    headers: Object.fromEntries(recoded),
    maxHeaderSize: PORT_LIMITS.headBytes,
  };
}

export function badAnswer(port: number, cause: unknown): SandplaneError {
  return new SandplaneError("conflict", `port ${port} gave no proper HTTP answer: ${messageOf(cause)}`);
}

export function sendHead(call: Call, { statusCode = 0, headersDistinct }: IncomingMessage): Promise<void> {
  const headers = Object.entries(headersDistinct).flatMap(([name, values = []]) =>
    values.map((value): [string, string] => [name, recode(value, "latin1", "utf8")]),
  );
  const head: ResponseHead = { status: statusCode, headers };
  return sendMessage(call, { kind: MessageKind.head, bytes: toBytes(JSON.stringify(head)) });
}

export async function sendResponse(call: Call, response: IncomingMessage): Promise<void> {
  await sendHead(call, response);
  for await (const bytes of response) await call.send(TunnelChannel.data, bytes);
}

async function writeBody(call: Call, outgoing: ClientRequest): Promise<void> {
  for await (const { bytes } of call) await new Promise((resolve) => outgoing.write(bytes, resolve));
  outgoing.end();
}

/** One HTTP exchange, on a connection of its own. */
export async function passRequest(call: Call, connection: Call, params: PortRequest): Promise<void> {
  const { method, path, port } = params;
  const outgoing = request({ method, path, ...(await clientOptions(call, connection, params)) });
  try {
    const answer = new Promise<IncomingMessage>((resolve, reject) => {
      outgoing.on("response", resolve).on("error", reject);
      outgoing.on("close", () => reject(new Error("it closed the connection")));
    });
    writeBody(call, outgoing).catch(() => outgoing.destroy());
    await sendResponse(call, await answer);
  } catch (error) {
    throw badAnswer(port, error);
  } finally {
    outgoing.destroy();
  }
}
