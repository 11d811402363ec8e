import { randomInt } from "node:crypto";
import { chmodSync, chownSync, existsSync, mkdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { USER } from "../../../protocol/guest.ts";
import type { Launch } from "../../../protocol/launcher.ts";
import { type Slot, WRITABLE_FOLDERS } from "../slot.ts";

const RANGE = 65_536;
/** Above what systemd hands to containers, and below 2^31, which some programs read as negative. */
const FIRST_HOST_ID = 0x70000000;
const RANGES = 4094;
const CAP_SYS_ADMIN = 1n << 21n;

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
export function prepareSlot(slot: Slot, onDisk: boolean): Pick<Launch, "owner" | "uidMap" | "gidMap"> {
  const root = process.getuid?.() === 0;
  if (!existsSync(slot.path))
    createFolders(slot, root ? FIRST_HOST_ID + (nextRange++ % RANGES) * RANGE : undefined, onDisk);
  if (!root) return { uidMap: `${USER.id} ${process.getuid?.()} 1`, gidMap: `${USER.id} ${process.getgid?.()} 1` };
  const owner = statSync(slot.socketFolder).uid;
  if (owner < FIRST_HOST_ID) throw new Error(`${slot.path} has lost its owner, or was not made by a root runner`);
  return { owner, uidMap: `0 ${owner} ${RANGE}`, gidMap: `0 ${owner} ${RANGE}` };
}
