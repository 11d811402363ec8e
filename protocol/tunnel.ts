import { Channel } from "./call.ts";

/**
 * A call that carries a connection. A callee has no frame that ends its stream and leaves the call open, so the guest
 * sends one byte on `ended` when its side has no more to say. One chunk on `opened` comes before all else.
 */
export const TunnelChannel = { data: Channel.data, opened: 1, ended: 2 } as const;

/** A guest's methods for handing connections made inside the sandbox to the daemon. */
export interface TunnelMethods {
  /** Listens on the sandbox's loopback for the rest of the guest's life. Port 0 takes a free one. */
  "tunnel.listen": { params: { port: number }; result: { port: number } };
  /** Waits for the next connection to the port, and carries it. A guest makes no calls, so the daemon asks for each. */
  "tunnel.accept": { params: { port: number }; result: null };
}
