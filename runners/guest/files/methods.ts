import type { FileMethods } from "../../../protocol/files.ts";
import type { Handlers } from "../../../protocol/peer.ts";
import type { GuestContext } from "../context.ts";

export function fileMethods(_context: GuestContext): Handlers<FileMethods> {
  return {} as Handlers<FileMethods>;
}
