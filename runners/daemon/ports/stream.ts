import { Duplex } from "node:stream";
import type { Call } from "../../../protocol/call.ts";
import { TunnelChannel } from "../../../protocol/tunnel.ts";

/**
 * An opened connection to a port, as a socket. A failure shows only once all that came before it has been read:
 * a server may refuse an upload and close, and its answer must still arrive.
 */
export function portStream(call: Call): Duplex {
  const stream = new Duplex({
    readableHighWaterMark: 0,
    async read() {
      const chunk = await call.read().catch((error) => void this.destroy(error));
      if (!this.destroyed) this.push(chunk?.channel === TunnelChannel.data ? chunk.bytes : null);
    },
    writev(chunks, done) {
      void Promise.allSettled(chunks.map(({ chunk }) => call.send(TunnelChannel.data, chunk))).then(() => done());
    },
    final(done) {
      call.end();
      call.onClose(done);
    },
  });
  // Node's client stops listening once a kept connection's answer has ended, which may be before it is passed on.
  return stream.on("error", () => {}).on("close", () => call.cancel());
}
