import { chmodSync, chownSync, existsSync, lstatSync, mkdirSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { ARTIFACTS, GUEST_PATHS, USER, WORKSPACE } from "../../../protocol/guest.ts";
import { isWithin } from "../../../protocol/paths.ts";
import type { CheckedMount, Shape } from "../backend.ts";
import type { Launcher } from "../launcher.ts";
import type { Slot } from "../slot.ts";
import type { Chores } from "./chores.ts";
import type { Bind } from "./containers.ts";
import type { Survey } from "./survey.ts";

/** The slot's folders that outlive a container, by where a sandbox has them. */
const KEPT = Object.entries({ [WORKSPACE]: "workspace", [USER.home]: "home" });

/** Takes `d` or `f` before each path, parents first. What is in the way is moved aside, and never followed. */
const MAKE_PLACES = `while [ $# -gt 0 ]; do
  if [ -L "$2" ] || { [ -e "$2" ] && [ ! -$1 "$2" ]; }; then mv -T "$2" "$(mktemp -u "$2.moved-XXXXXX")"; fi
  if [ ! -e "$2" ]; then
    if [ $1 = d ]; then mkdir "$2"; else touch "$2"; fi
    chown ${USER.id}:${USER.id} "$2"
  fi
  shift 2
done`;

const keptBinds = (slot: Slot): Bind[] =>
  KEPT.map(([target, name]) => ({ source: join(slot.path, name), target, writable: true }));

/** A path's ancestors from the top down, and then itself. */
function stepsTo(path: string): string[] {
  return path
    .split("/")
    .map((_, index, names) => names.slice(0, index + 1).join("/"))
    .slice(1);
}

function makeFolder(path: string, mode: number): void {
  mkdirSync(path, { recursive: true });
  chmodSync(path, mode);
}

/** Makes what a launch needs of a slot. Returns the folders that the guest must give to the sandbox's user. */
export function prepareFolders(slot: Slot, owner: Survey["owner"]): string[] {
  makeFolder(slot.path, 0o700);
  rmSync(slot.socket, { force: true });
  rmSync(slot.socketFolder, { recursive: true, force: true });
  makeFolder(slot.socketFolder, 0o755);
  makeFolder(slot.artifactsFolder, 0o755);
  const made = keptBinds(slot).filter(({ source }) => !existsSync(source));
  for (const { source } of made) makeFolder(source, 0o755);
  if (!owner) return made.map(({ target }) => target);
  chownSync(slot.socketFolder, owner.uid - USER.id, owner.gid - USER.id);
  for (const { source } of made) chownSync(source, owner.uid, owner.gid);
  return [];
}

/**
 * The engine gets each mount by a link in the slot. Its name needs no quoting, and a container that is started again
 * follows it to wherever the mount is by then.
 */
export function bindsOf(slot: Slot, { mounts, readOnlyWorkspace }: Shape): Bind[] {
  const mounted = mounts.map(({ path, target, mode }, index) => {
    const source = join(slot.path, `mount-${index}`);
    rmSync(source, { force: true });
    symlinkSync(path, source);
    return { source, target, writable: mode === "rw", alone: true };
  });
  const own = keptBinds(slot)
    .filter(({ target }) => !mounts.some((mount) => mount.target === target))
    .map((bind) => ({ ...bind, writable: !(readOnlyWorkspace && bind.target === WORKSPACE) }));
  const artifacts = { source: slot.artifactsFolder, target: ARTIFACTS };
  return [...own, artifacts, { source: slot.socketFolder, target: GUEST_PATHS.socket, writable: true }, ...mounted];
}

/** An engine would follow the sandbox's own symlinks to a target. Nothing runs now, so what is found here stays so. */
export async function makeMountPoints(slot: Slot, mounts: CheckedMount[], chores: Chores): Promise<void> {
  const places = keptBinds(slot).flatMap(({ source, target: top }) =>
    mounts.flatMap(({ target, isFolder }) =>
      stepsTo(target)
        .filter((path) => path !== top && isWithin(top, path))
        .map((path) => ({ path, onHost: source + path.slice(top.length), isFolder: isFolder || path !== target })),
    ),
  );
  const isReady = ({ onHost, isFolder }: (typeof places)[number]): boolean => {
    try {
      return isFolder ? lstatSync(onHost).isDirectory() : lstatSync(onHost).isFile();
    } catch {
      // It is missing, or closed to the daemon's user.
      return false;
    }
  };
  if (places.every(isReady)) return;
  const args = places.flatMap(({ path, isFolder }) => [isFolder ? "d" : "f", path]);
  await chores.run(MAKE_PLACES, args, keptBinds(slot));
}

/** A container is slow to start, so it gets only what the daemon's own user could not remove. */
export async function removeFiles(slot: Slot, launcher: Launcher, chores: Chores): Promise<void> {
  if (process.getuid?.() === 0) return;
  await Promise.allSettled(keptBinds(slot).map(({ source }) => launcher.call("remove", { path: source })));
  const left = KEPT.map(([, name]) => name).filter((name) => existsSync(join(slot.path, name)));
  if (left.length === 0) return;
  await chores.run(
    'cd "$1"; shift; rm -rf -- "$@"',
    [WORKSPACE, ...left],
    [{ source: slot.path, target: WORKSPACE, writable: true }],
  );
}
