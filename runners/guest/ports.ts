import type { Handlers } from "../../protocol/peer.ts";
import type { GuestPortMethods } from "../../protocol/ports.ts";
import type { GuestContext } from "./context.ts";

export function portMethods(_context: GuestContext): Handlers<GuestPortMethods> {
  return {};
}
