import { concat } from "./bytes.ts";
import type { Call } from "./call.ts";
import { SandplaneError } from "./errors.ts";
import { TunnelChannel } from "./tunnel.ts";

const MiB = 1024 * 1024;
const DAY = 24 * 60 * 60_000;

/** `docs/previews.md` lists the same values. */
export const PORT_LIMITS = {
  previews: 100,
  previewMs: DAY,
  longestPreviewMs: 30 * DAY,
  approvedForwardMs: DAY,
  /** Half of a hub's streams, so that one sandbox's visitors leave room for the others. */
  connections: 256,
  headBytes: 64 * 1024,
  messageBytes: 8 * MiB,
  /** What a visitor has sent on a WebSocket, and the app has not read. */
  unreadBytes: 16 * MiB,
  /** All that one WebSocket carries to a visitor. A Worker cannot tell how much of that it still holds. */
  socketBytes: 64 * MiB,
} as const;

/** A name, with the scheme and port at which visitors reach it if those are not the API's. */
export const PREVIEW_DOMAIN = /^(?:(https?:)\/\/)?((?:[a-z\d-]+\.)*[a-z][a-z\d-]*)(?::([1-9]\d{0,4}))?$/i;

export interface PortRef {
  sandboxId: string;
  port: number;
}

export interface PortRequest extends PortRef {
  method: string;
  /** With its query. */
  path: string;
  headers: Record<string, string>;
}

export interface ResponseHead {
  status: number;
  headers: Array<[string, string]>;
}

/** Each sends a byte on `TunnelChannel.opened` once it is connected, and takes no input before that. */
export interface RunnerPortMethods {
  "port.connect": { params: PortRef; result: null };
  /** The input is the request's body. The output is a `head` message, and then the answer's body. */
  "port.request": { params: PortRequest; result: null };
  /** The same, but after a head of status 101, messages go both ways. */
  "port.socket": { params: PortRequest; result: null };
}

export interface GuestPortMethods {
  /** Connects to the sandbox's loopback, and carries bytes as `TunnelChannel` says. */
  "port.connect": { params: { port: number }; result: null };
}

/** The one call that a client makes on a forward's WebSocket. */
export interface ForwardMethods {
  connect: { params: null; result: null };
}

/** A message is data, and then one byte on the channel of its kind. A head and a close are JSON. */
export const MessageKind = { head: 3, text: 4, binary: 5, close: 6 } as const;

export interface Message {
  kind: number;
  bytes: Uint8Array;
}

export interface Closing {
  code: number;
  reason: string;
}

export const MARK = Uint8Array.of(1);

export async function sendMessage(call: Call, { kind, bytes }: Message): Promise<void> {
  await Promise.all([call.send(TunnelChannel.data, bytes), call.send(kind, MARK)]);
}

export async function readMessage(call: Call): Promise<Message | undefined> {
  const parts: Uint8Array[] = [];
  let total = 0;
  for await (const { channel, bytes } of call) {
    if (channel !== TunnelChannel.data) return { kind: channel, bytes: concat(parts) };
    parts.push(bytes);
    total += bytes.length;
    if (total > PORT_LIMITS.messageBytes)
      throw new SandplaneError("too_large", `a message is limited to ${PORT_LIMITS.messageBytes} bytes`);
  }
  return undefined;
}

/** Throws why the call has no connection. */
export async function untilOpened(call: Call): Promise<void> {
  if ((await call.read())?.channel === TunnelChannel.opened) return;
  call.cancel();
  throw new SandplaneError("internal", "the connection did not open");
}

/** What a WebSocket reports, but may not send: that a close had no code, and that there was no close. */
export const CLOSE_WITHOUT_CODE = 1005;
export const CLOSE_ABNORMAL = 1006;

export function refuseHostPorts(isolation: string): void {
  if (isolation !== "host") return;
  throw new SandplaneError("not_supported", "a sandbox on the host backend has no ports of its own");
}

/** E2B's SDKs expect its own services at these ports' hosts, so they can have no previews. */
export const E2B_PORTS = [49_983, 49_999];
