import { USER } from "../../protocol/guest.ts";
import { libc } from "../linux/libc.ts";
import { boot } from "./boot.ts";

/** The uid to change to, where the sandbox has more than one. */
export const EXEC_UID = process.getuid?.() === 0 && boot.mode !== "host" ? USER.id : undefined;

const CAPABILITY_HEADER = new Uint32Array([0x20080522, 0]);
const CAP = { chown: 0, dacOverride: 1, kill: 5, setgid: 6, setuid: 7 };
const KEPT = Object.values(CAP).reduce((mask, cap) => mask | (1 << cap), 0);
const FILE_POWERS = (1 << CAP.chown) | (1 << CAP.dacOverride);
const NET_ADMIN = 1 << 12;
/** CAP_FOWNER, which is in effect only within `withRootsReach`. */
const ANY_OWNER = boot.allowRoot && EXEC_UID !== undefined ? 1 << 3 : 0;

/** Held back, and in effect only within `asNetworkAdminOnce`. */
let reserve = boot.folders ? 0 : NET_ADMIN;

/** An empty inheritable set also empties the ambient one, so nothing passes through an exec. */
export function keepCapabilities(effective: number = KEPT): number {
  return libc.capset(CAPABILITY_HEADER, new Uint32Array([effective, KEPT | ANY_OWNER | reserve, 0, 0, 0, 0]));
}

/** Runs synchronous calls that set up the sandbox's own network namespace, and then gives that power up. */
export function asNetworkAdminOnce(work: () => void): void {
  keepCapabilities(KEPT | reserve);
  try {
    work();
  } finally {
    reserve = 0;
    keepCapabilities();
  }
}

function actAs(id: number, capabilities: number): void {
  if (EXEC_UID !== undefined) {
    libc.setfsgid(id);
    libc.setfsuid(id);
  }
  keepCapabilities(capabilities);
}

/**
 * Runs synchronous file calls as the sandbox's user. Only this thread changes, so `work` must not be asynchronous.
 * With `ignoreModes` it can also pass the user's own locked files and folders, as a snapshot must.
 */
export function asUser<T>(work: () => T, ignoreModes = false): T {
  return during(USER.id, ignoreModes ? KEPT : KEPT & ~FILE_POWERS, work);
}

/** The same with all of root's powers over files, for a sandbox that allows root. What it makes belongs to `id`. */
export function withRootsReach<T>(id: number, work: () => T): T {
  return during(id, KEPT | ANY_OWNER, work);
}

function during<T>(id: number, capabilities: number, work: () => T): T {
  actAs(id, capabilities);
  try {
    return work();
  } finally {
    actAs(0, KEPT);
  }
}
