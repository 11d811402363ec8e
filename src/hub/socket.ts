import { type Methods, Peer, type PeerOptions } from "../../protocol/peer.ts";

export function closeQuietly(socket: WebSocket, code: number, reason: string): void {
  try {
    // A close reason holds 123 bytes.
    socket.close(code, reason.replace(/[^ -~]/g, "?").slice(0, 120));
  } catch {
    // It is closed already.
  }
}

/** A link over the socket between a Worker and a hub. While it is open, the hub cannot hibernate. */
export function peerOn<Remote extends Methods<Remote>>(
  socket: WebSocket,
  options: Omit<PeerOptions, "send" | "close"> & { onClose?: () => void },
): Peer<Remote> {
  const peer = new Peer<Remote>({
    ...options,
    send: (bytes) => socket.send(bytes),
    close: ({ message }) => {
      closeQuietly(socket, 1000, message);
      options.onClose?.();
    },
  });
  socket.binaryType = "arraybuffer";
  socket.addEventListener("message", ({ data }) => peer.receive(new Uint8Array(data as ArrayBuffer)));
  socket.addEventListener("close", () => peer.close("the hub's socket closed"));
  socket.addEventListener("error", () => peer.close("the hub's socket failed"));
  socket.accept();
  return peer;
}
