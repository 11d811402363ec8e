import { Duplex } from "node:stream";
import { Signal } from "../../../protocol/async.ts";
import type { Call, Chunk } from "../../../protocol/call.ts";
import type { GuestMethods } from "../../../protocol/guest.ts";
import type { Peer } from "../../../protocol/peer.ts";
import { TunnelChannel } from "../../../protocol/tunnel.ts";

/** A call as a socket. Reading takes credit only as fast as the stream is read. */
function asStream(call: Call): Duplex {
  const stream = new Duplex({
    read() {
      call.read().then(
        (chunk) => this.push(chunk?.channel === TunnelChannel.data && chunk.bytes.length > 0 ? chunk.bytes : null),
        (error) => this.destroy(error),
      );
    },
    write: (bytes, _, done) => void call.send(TunnelChannel.data, bytes).then(() => done(), done),
    final(done) {
      call.end();
      // Only the result says that the guest has written the last bytes out.
      call.result.then(() => done(), done);
    },
    destroy(error, done) {
      call.cancel();
      done(error);
    },
  });
  call.result.catch((error) => stream.destroy(error));
  // A broken connection is ordinary, and shows as `close`.
  return stream.on("error", () => {});
}

/**
 * Serves what a guest has for the daemon, a call for each and at most `most` at once, until the guest has gone.
 * `serve` gets a call once the guest has sent something on it, and resolves when it is done with it.
 */
export function serveCalls(
  open: () => Call,
  most: number,
  serve: (call: Call, first: Chunk) => Promise<unknown>,
): void {
  const finished = new Signal();
  let serving = 0;
  const serveAll = async (): Promise<void> => {
    for (;;) {
      while (serving >= most) await finished.wait();
      const call = open();
      const first = await call.read();
      if (!first) return call.cancel();
      serving++;
      void serve(call, first)
        .catch(() => call.cancel())
        .finally(() => {
          serving--;
          finished.notify();
        });
    }
  };
  // It fails when the guest goes, which whoever uses the guest learns from their own calls.
  serveAll().catch(() => {});
}

interface Listening {
  port: number;
  /** While this many are open, further ones wait in the guest. */
  maxConnections: number;
}

/** Serves the connections to a port on which a guest listens. `opening` is what the guest says of each. */
export function acceptFromGuest(
  peer: Peer<GuestMethods>,
  { port, maxConnections }: Listening,
  serve: (connection: Duplex, opening: Uint8Array) => void,
): void {
  const accept = (): Call => peer.open("tunnel.accept", { port });
  serveCalls(accept, maxConnections, (call, { bytes }) => {
    return new Promise((resolve) => serve(asStream(call).on("close", resolve), bytes));
  });
}

/** Listens on a sandbox's loopback until its guest has gone, and returns the port. */
export async function listenInGuest(
  peer: Peer<GuestMethods>,
  options: Listening,
  serve: (connection: Duplex) => void,
): Promise<number> {
  const { port } = (await peer.request("tunnel.listen", { port: options.port })).result;
  acceptFromGuest(peer, { ...options, port }, serve);
  return port;
}
