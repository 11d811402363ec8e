import type { IncomingMessage } from "node:http";
import { type ClientOptions, WebSocket } from "ws";
import { toBytes, toText } from "../../../protocol/bytes.ts";
import type { Call } from "../../../protocol/call.ts";
import {
  CLOSE_ABNORMAL,
  CLOSE_WITHOUT_CODE,
  type Closing,
  MessageKind,
  PORT_LIMITS,
  type PortRequest,
  readMessage,
  sendMessage,
} from "../../../protocol/ports.ts";
import { badAnswer, clientOptions, sendHead, sendResponse } from "./request.ts";

const PROTOCOLS = "sec-websocket-protocol";
const TOO_BIG = 1009;

async function toApp(call: Call, socket: WebSocket): Promise<void> {
  for (let message = await readMessage(call); message; message = await readMessage(call)) {
    const { kind, bytes } = message;
    if (kind === MessageKind.close) {
      const { code, reason }: Closing = JSON.parse(toText(bytes));
      if (code === CLOSE_ABNORMAL) return socket.terminate();
      return code === CLOSE_WITHOUT_CODE ? socket.close() : socket.close(code, reason);
    }
    await new Promise((resolve) => socket.send(bytes, { binary: kind === MessageKind.binary }, resolve));
  }
}

/** Resolves once the close has been passed on. The app is not read while a message waits for credit. */
function fromApp(call: Call, socket: WebSocket): Promise<void> {
  let waiting = 0;
  let failure: Closing | undefined;
  socket.on("message", (bytes: Buffer, binary) => {
    if (waiting++ === 0) socket.pause();
    sendMessage(call, { kind: binary ? MessageKind.binary : MessageKind.text, bytes }).then(
      () => --waiting === 0 && socket.resume(),
      () => socket.terminate(),
    );
  });
  // Each pong would wait in memory for an app that does not read, so only one is on its way at a time.
  let ponging = false;
  socket.on("ping", (bytes) => {
    if (ponging) return;
    ponging = true;
    socket.pong(bytes, true, () => {
      ponging = false;
    });
  });
  socket.on("error", ({ code }: NodeJS.ErrnoException) => {
    if (code === "WS_ERR_UNSUPPORTED_MESSAGE_LENGTH")
      failure = { code: TOO_BIG, reason: `a message is limited to ${PORT_LIMITS.messageBytes} bytes` };
  });
  return new Promise((resolve) => {
    socket.on("close", (code, reason) => {
      const bytes = toBytes(JSON.stringify(failure ?? { code, reason: reason.toString() }));
      resolve(sendMessage(call, { kind: MessageKind.close, bytes }));
    });
  });
}

/** A WebSocket to the app, or the answer with which the app refuses one. */
export async function passSocket(call: Call, connection: Call, params: PortRequest): Promise<void> {
  const options = await clientOptions(call, connection, params);
  const { [PROTOCOLS]: offered, ...headers } = options.headers;
  const socket = new WebSocket(`ws://localhost${params.path}`, [...new Set(offered?.match(/[^\s,]+/g))], {
    ...(options as unknown as ClientOptions),
    headers,
    perMessageDeflate: false,
    autoPong: false,
    maxPayload: PORT_LIMITS.messageBytes,
  });
  try {
    await new Promise<void>((resolve, reject) => {
      let accepted: IncomingMessage;
      socket.on("upgrade", (response) => {
        accepted = response;
      });
      socket.once("error", reject).on("error", () => {});
      socket.on("unexpected-response", (_, response) => resolve(sendResponse(call, response)));
      socket.on("open", () => {
        socket.off("error", reject);
        Promise.all([sendHead(call, accepted), fromApp(call, socket)]).then(() => resolve(), reject);
        toApp(call, socket).catch(() => socket.terminate());
      });
    });
  } catch (error) {
    throw badAnswer(params.port, error);
  } finally {
    socket.terminate();
  }
}
