import { randomInt } from "node:crypto";
import { chmodSync, chownSync, existsSync, mkdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { USER } from "../../../protocol/guest.ts";
import type { IdMap, IdRange } from "../../../protocol/launcher.ts";
import { type Slot, WRITABLE_FOLDERS } from "../slot.ts";

const RANGE = 65_536;
/** Above what systemd hands to containers, and below 2^31, which some programs read as negative. */
const FIRST_HOST_ID = 0x70000000;
const RANGES = 4094;
const CAP_SYS_ADMIN = 1n << 21n;

/** Who a slot's processes are on the host. */
export interface Ids {
  /** Under a root daemon, the host id of the sandbox's root. */
  owner: number | undefined;
  uids: IdRange;
  gids: IdRange;
}

let nextRange = randomInt(RANGES);

/** A root daemon must give its sandboxes ids of their own, which root in a container often cannot. */
export function checkRoot(): void {
  if (process.getuid?.() !== 0) return;
  const capabilities = BigInt(`0x${/^CapEff:\s(\w+)/m.exec(readFileSync("/proc/self/status", "latin1"))?.[1]}`);
  const hasIds = [...readFileSync("/proc/self/uid_map", "latin1").matchAll(/(\d+) +\d+ +(\d+)/g)].some(
    ([, first, count]) =>
      Number(first) <= FIRST_HOST_ID && Number(first) + Number(count) >= FIRST_HOST_ID + RANGES * RANGE,
  );
  if (capabilities & CAP_SYS_ADMIN && hasIds) return;
  throw new Error(
    "a runner that is root needs CAP_SYS_ADMIN and the host's user ids, and this one lacks them, as in most " +
      "containers. Start it as an ordinary user, which needs neither.",
  );
}

function createFolders(slot: Slot, owner: number | undefined, onDisk: boolean): void {
  const make = (path: string, mode: number, id?: number): void => {
    mkdirSync(path);
    chmodSync(path, mode);
    if (owner !== undefined && id !== undefined) chownSync(path, owner + id, owner + id);
  };
  make(slot.path, 0o711);
  for (const { name, mode } of onDisk ? [] : WRITABLE_FOLDERS) make(join(slot.path, name), mode, USER.id);
  make(slot.artifactsFolder, 0o755);
  make(slot.socketFolder, 0o700, 0);
}

/**
 * Makes the slot's folders if it is new, and says who its processes are on the host. Under a root daemon each slot
 * has its own range of ids, so that per-user kernel limits are not shared. Otherwise it is the daemon's user.
 */
export function prepareSlot(slot: Slot, onDisk: boolean): Ids {
  const root = process.getuid?.() === 0;
  if (!existsSync(slot.path))
    createFolders(slot, root ? FIRST_HOST_ID + (nextRange++ % RANGES) * RANGE : undefined, onDisk);
  const only = (id = -1): IdRange => [USER.id, id, 1];
  if (!root) return { owner: undefined, uids: only(process.getuid?.()), gids: only(process.getgid?.()) };
  const owner = statSync(slot.socketFolder).uid;
  if (owner < FIRST_HOST_ID) throw new Error(`${slot.path} has lost its owner, or was not made by a root runner`);
  return { owner, uids: [0, owner, RANGE], gids: [0, owner, RANGE] };
}

/** Shows an image's files with its own owners. Where nobody can be root, root's files are the user's, and the reverse. */
export function imageIds(owner: number, allowRoot: boolean): IdMap {
  const next = USER.id + 1;
  const swapped: IdRange[] = [
    [0, owner + USER.id, 1],
    [1, owner + 1, USER.id - 1],
    [USER.id, owner, 1],
    [next, owner + next, RANGE - next],
  ];
  const ranges: IdRange[] = allowRoot ? [[0, owner, RANGE]] : swapped;
  return { uids: ranges, gids: ranges };
}

/** Shows the owner of a host's folder as the user. No other id can make a file there. */
export function mountIds(owner: number, { uid, gid }: { uid: number; gid: number }): IdMap {
  return { uids: [[uid, owner + USER.id, 1]], gids: [[gid, owner + USER.id, 1]] };
}
