import type { Handlers } from "../../protocol/peer.ts";
import type { TunnelMethods } from "../../protocol/tunnel.ts";
import type { GuestContext } from "./context.ts";

export function tunnelMethods(_context: GuestContext): Handlers<TunnelMethods> {
  return {} as Handlers<TunnelMethods>;
}
