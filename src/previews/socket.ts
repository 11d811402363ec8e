import { toBytes, toText } from "../../protocol/bytes.ts";
import type { Call } from "../../protocol/call.ts";
import { hasCode } from "../../protocol/errors.ts";
import {
  CLOSE_ABNORMAL,
  CLOSE_WITHOUT_CODE,
  type Closing,
  type Message,
  MessageKind,
  PORT_LIMITS,
  readMessage,
  sendMessage,
} from "../../protocol/ports.ts";
import type { Caller } from "../access/caller.ts";
import { disclose } from "../db/database.ts";
import { closeQuietly } from "../hub/socket.ts";

const Close = { policy: 1008, tooBig: 1009, failed: 1011 } as const;
/** What keeping a message costs beyond its bytes, so that empty ones are bounded too. */
const MESSAGE_COST = 256;
/** How long the app has to answer a visitor's close. */
const CLOSING_MS = 5000;

/** A message's text may begin with a byte order mark, which is part of it. */
const utf8 = new TextDecoder("utf-8", { fatal: false, ignoreBOM: true });

async function toVisitor(call: Call, socket: WebSocket): Promise<Closing> {
  let sent = 0;
  for (let message = await readMessage(call); message; message = await readMessage(call)) {
    const { kind, bytes } = message;
    if (kind === MessageKind.close) return JSON.parse(toText(bytes));
    sent += bytes.length + MESSAGE_COST;
    if (sent > PORT_LIMITS.socketBytes)
      return { code: Close.policy, reason: `a socket carries at most ${PORT_LIMITS.socketBytes} bytes: reconnect` };
    if (socket.readyState === WebSocket.OPEN) socket.send(kind === MessageKind.text ? utf8.decode(bytes) : bytes);
  }
  return { code: CLOSE_ABNORMAL, reason: "" };
}

/** Accepts a visitor's WebSocket, and joins it to the app's until either closes or the preview ends. */
export function joinSocket(caller: Caller, call: Call, headers: Headers): Response {
  const { 0: theirs, 1: ours } = new WebSocketPair();
  const close = ({ code, reason }: Closing): void => {
    call.cancel();
    try {
      if (code === CLOSE_WITHOUT_CODE) ours.close();
      else ours.close(code, reason);
    } catch {
      closeQuietly(ours, Close.failed, reason || "the connection to the app broke");
    }
  };
  let unread = 0;
  const toApp = (message: Message): void => {
    const cost = message.bytes.length + MESSAGE_COST;
    unread += cost;
    if (message.bytes.length > PORT_LIMITS.messageBytes)
      close({ code: Close.tooBig, reason: `a message is limited to ${PORT_LIMITS.messageBytes} bytes` });
    else if (unread > PORT_LIMITS.unreadBytes) close({ code: Close.policy, reason: "the app does not keep up" });
    else
      sendMessage(call, message).then(
        () => (unread -= cost),
        () => {},
      );
  };
  ours.binaryType = "arraybuffer";
  ours.addEventListener("message", ({ data }) => {
    const text = typeof data === "string";
    toApp({ kind: text ? MessageKind.text : MessageKind.binary, bytes: text ? toBytes(data) : new Uint8Array(data) });
  });
  ours.addEventListener("close", ({ code, reason }) => {
    toApp({ kind: MessageKind.close, bytes: toBytes(JSON.stringify({ code, reason })) });
    const timer = setTimeout(() => call.cancel(), CLOSING_MS);
    call.onClose(() => clearTimeout(timer));
  });
  ours.addEventListener("error", () => call.cancel());
  ours.accept();
  const failed = (error: unknown): Closing => ({
    code: hasCode(error, "unauthorized") ? Close.policy : Close.failed,
    reason: disclose(error).message,
  });
  caller.waitUntil(caller.lease.during(toVisitor(call, ours)).catch(failed).then(close));
  return new Response(null, { status: 101, webSocket: theirs, headers });
}
