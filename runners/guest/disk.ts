import type { GuestBoot } from "../../protocol/guest.ts";
import type { GuestContext } from "./context.ts";

export function watchDisk(_boot: GuestBoot, _context: GuestContext): void {}
