import type { GuestNetworkMethods } from "../../../protocol/network.ts";
import type { Handlers } from "../../../protocol/peer.ts";
import type { GuestContext } from "../context.ts";

export function networkMethods(_context: GuestContext): Handlers<GuestNetworkMethods> {
  return {};
}
