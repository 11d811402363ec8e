import { LIMITS } from "../../protocol/limits.ts";
import { Peer, type Serve } from "../../protocol/peer.ts";

interface Connection {
  peer: Peer<object>;
  unwritten: Uint8Array[];
}

function flush(socket: Bun.Socket<Connection>): void {
  const { unwritten } = socket.data;
  for (let [next] = unwritten; next; [next] = unwritten) {
    const written = Math.max(0, socket.write(next));
    if (written < next.length) {
      unwritten[0] = next.subarray(written);
      return;
    }
    unwritten.shift();
  }
}

/** Serves one daemon at a time, and exits when none has come for a while: nobody would ever clean up otherwise. */
export function listen(path: string, serve: Serve): void {
  const awaitDaemon = (): Timer => setTimeout(() => process.exit(0), LIMITS.orphanedGuestMs);
  let orphaned = awaitDaemon();
  let current: Peer<object> | undefined;

  Bun.listen<Connection>({
    unix: path,
    socket: {
      open(socket) {
        current?.close("another daemon connected");
        clearTimeout(orphaned);
        current = new Peer({
          side: "listener",
          serve,
          send: (bytes) => {
            if (socket.data.unwritten.push(bytes) === 1) flush(socket);
          },
          close: () => {
            socket.terminate();
            orphaned = awaitDaemon();
          },
        });
        socket.data = { peer: current, unwritten: [] };
      },
      data: (socket, bytes) => socket.data.peer.receive(bytes),
      drain: flush,
      close: (socket) => socket.data.peer.close("the daemon left"),
      error: (socket, error) => socket.data.peer.close(error.message),
    },
  });
}
