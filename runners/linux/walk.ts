import { constants, fstatSync, readlinkSync, statSync } from "node:fs";
import { check, cString, libc } from "./libc.ts";

export const O_CLOEXEC = 0x80000;
export const O_PATH = 0x200000;
const F_DUPFD_CLOEXEC = 1030;
const MOST_SYMLINKS = 40;

export interface WalkRules {
  noSymlinks: boolean;
  noMountCrossing: boolean;
}

/**
 * `openat2` for a kernel that lacks it. The kernel is given one name at a time and follows no link itself, so none can
 * be swapped in on the way. No link in `/proc` is followed at all. Paths are a character a byte.
 */
export function walk(at: number, path: string, flags: number, mode: number, rules: WalkRules, doing: string): number {
  const refuse = (code: string): Error => Object.assign(new Error(`${doing}: ${code}`), { code });
  const open = (folder: number, name: string, how: number): number =>
    check(
      libc.openat(folder, cString(Buffer.from(name, "latin1")), how | constants.O_NOFOLLOW | O_CLOEXEC, mode),
      doing,
    );
  // A final slash asks for a folder, as a final dot does.
  const namesOf = (text: string): string[] => text.replace(/\/$/, "/.").split("/").filter(Boolean);
  const names = namesOf(path);
  let here = open(at, path.startsWith("/") ? "/" : ".", O_PATH);
  const moveTo = (fd: number): void => {
    libc.close(here);
    here = fd;
  };
  try {
    const top = fstatSync(here).dev;
    for (let links = 0, name = names.shift(); name !== undefined; name = names.shift()) {
      const found = open(here, name, O_PATH);
      const stats = fstatSync(found);
      const last = names.length === 0;
      const follows = stats.isSymbolicLink() && !(last && flags & constants.O_NOFOLLOW);
      const crosses = rules.noMountCrossing && stats.dev !== top;
      const arrived = last && (flags & ~constants.O_NOFOLLOW) !== O_PATH;
      if (follows || crosses || arrived) libc.close(found);
      else moveTo(found);
      if (crosses) throw refuse("EXDEV");
      if (!follows && arrived) return open(here, name, flags);
      if (!follows) continue;
      if (rules.noSymlinks || ++links > MOST_SYMLINKS || stats.dev === statSync("/proc").dev) throw refuse("ELOOP");
      const target = readlinkSync(Buffer.from(`/proc/self/fd/${here}/${name}`, "latin1"), "latin1");
      if (target.startsWith("/")) moveTo(open(here, "/", O_PATH));
      names.unshift(...namesOf(target));
    }
    return check(libc.fcntl(here, F_DUPFD_CLOEXEC, 0), doing);
  } finally {
    libc.close(here);
  }
}
