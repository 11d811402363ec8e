import type { GuestBoot } from "../../protocol/guest.ts";
import type { GuestContext } from "./context.ts";
import { DiskWatchdog } from "./disk-watchdog.ts";

let watchdog: DiskWatchdog | undefined;

export function watchDisk(boot: GuestBoot, context: GuestContext): void {
  if (!boot.measureDisk) return;
  const { freezer } = context;
  watchdog = new DiskWatchdog(
    () => (context.limits?.diskMb ?? Infinity) * 2 ** 20,
    () => freezer.thawed(),
  );
  freezer.onWork = () => watchdog?.wake();
}

/** Call before the guest itself writes, which no watchdog can end. It fails as a write to a full disk does. */
export async function claimDisk(bytes: number): Promise<void> {
  if (!watchdog || (await watchdog.admit(bytes))) return;
  throw Object.assign(new Error("no space left on device (limits.diskMb)"), { code: "ENOSPC" });
}
