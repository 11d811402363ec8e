import { type GuestBoot, WRITABLE_PATHS } from "../../protocol/guest.ts";

export const boot: GuestBoot = JSON.parse(Bun.argv[2] ?? "");

/** Where one of the sandbox's own folders really is. That differs only on the host, where nothing is mounted. */
export function placed(path: string): string {
  return (boot.folders?.root ?? "") + path;
}

/** The writable folders that are on the sandbox's disk, and not mounted from the host. */
export const OWN_PATHS = WRITABLE_PATHS.filter((path) => !boot.mounts?.includes(path));
