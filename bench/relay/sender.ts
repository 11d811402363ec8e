import { WebSocket } from "ws";
import { ACK_BYTES, WINDOW_BYTES } from "./window.ts";

type Message = { bytes: number; frameBytes: number } | { acknowledged: number } | { expect: number };

/** Stands where a runner would: sends the relay as many zeros as it asks for, and counts what it uploads. */
export function connectSender(url: URL): void {
  // With a mask of zeros, ws skips its pass over every byte.
  const socket = new WebSocket(url, { perMessageDeflate: false, generateMask: (mask) => mask.fill(0) });
  let frame = Buffer.alloc(0);
  let bytes = 0;
  let sent = 0;
  let acknowledged = 0;
  let incoming = { expected: 0, received: 0, acknowledged: 0 };

  socket.on("message", (data: Buffer, isBinary) => {
    if (isBinary) {
      incoming.received += data.length;
      if (incoming.received < Math.min(incoming.expected, incoming.acknowledged + ACK_BYTES)) return;
      incoming.acknowledged = incoming.received;
      socket.send(String(incoming.received));
      return;
    }
    const message = JSON.parse(String(data)) as Message;
    if ("expect" in message) {
      incoming = { expected: message.expect, received: 0, acknowledged: 0 };
      return;
    }
    if ("acknowledged" in message) {
      acknowledged = message.acknowledged;
    } else {
      frame = Buffer.alloc(message.frameBytes);
      bytes = message.bytes;
      sent = acknowledged = 0;
    }
    while (sent < bytes && sent - acknowledged < WINDOW_BYTES) {
      const next = frame.subarray(0, bytes - sent);
      socket.send(next);
      sent += next.length;
    }
  });
}
