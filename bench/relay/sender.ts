import { WebSocket } from "ws";

/** The most that may be on its way to the reader at once. */
const WINDOW_BYTES = 8 * 2 ** 20;

type Message = { bytes: number; frameBytes: number } | { acknowledged: number };

/** Stands where a runner would: sends the relay as many zeros as it asks for. */
export function connectSender(url: URL): void {
  // With a mask of zeros, ws skips its pass over every byte.
  const socket = new WebSocket(url, { perMessageDeflate: false, generateMask: (mask) => mask.fill(0) });
  let frame = Buffer.alloc(0);
  let bytes = 0;
  let sent = 0;
  let acknowledged = 0;

  socket.on("message", (data) => {
    const message = JSON.parse(String(data)) as Message;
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
