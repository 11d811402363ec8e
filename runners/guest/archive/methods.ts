import type { ArchiveMethods } from "../../../protocol/archive.ts";
import type { Handlers } from "../../../protocol/peer.ts";
import type { GuestContext } from "../context.ts";

export function archiveMethods(_context: GuestContext): Handlers<ArchiveMethods> {
  return {} as Handlers<ArchiveMethods>;
}
