import type { Handlers } from "../../protocol/peer.ts";
import type { GuestUsageMethods } from "../../protocol/usage.ts";
import type { GuestContext } from "./context.ts";

export function usageMethods(_context: GuestContext): Handlers<GuestUsageMethods> {
  return {};
}
