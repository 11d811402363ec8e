import { Duplex } from "node:stream";
import { Signal } from "../../../protocol/async.ts";
import type { Call } from "../../../protocol/call.ts";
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
 * Listens on a sandbox's loopback until its guest has gone, and returns the port.
 * While `maxConnections` are open, further ones wait in the guest.
 */
export async function listenInGuest(
  peer: Peer<GuestMethods>,
  options: { port: number; maxConnections: number },
  serve: (connection: Duplex) => void,
): Promise<number> {
  const { port } = (await peer.request("tunnel.listen", { port: options.port })).result;
  const closed = new Signal();
  let open = 0;
  const acceptAll = async (): Promise<void> => {
    for (;;) {
      while (open >= options.maxConnections) await closed.wait();
      const call = peer.open("tunnel.accept", { port });
      if ((await call.read())?.channel !== TunnelChannel.opened) return call.cancel();
      open++;
      serve(
        asStream(call).on("close", () => {
          open--;
          closed.notify();
        }),
      );
    }
  };
  // It fails when the guest goes, which whoever uses the guest learns from their own calls.
  acceptAll().catch(() => {});
  return port;
}
