// Mounts as descriptors, which no path can redirect. One that is attached nowhere ends with its last descriptor.
import { closeSync } from "node:fs";
import { syscall } from "./calls.ts";

/** The same on every architecture. */
const [OPEN_TREE, MOVE_MOUNT, FSOPEN, FSCONFIG, FSMOUNT, MOUNT_SETATTR] = [428, 429, 430, 431, 432, 442];
const [AT_EMPTY_PATH, AT_RECURSIVE, O_CLOEXEC] = [0x1000, 0x8000, 0x80000];
const [CLONE, CLOSE_ON_EXEC, BOTH_BY_DESCRIPTOR] = [1, 1, 0x44];
const [SET_FLAG, SET_STRING, CREATE] = [0, 1, 6];
const MS_PRIVATE = 1 << 18;

export const MNT_DETACH = 2;
export const ATTRIBUTE = { readOnly: 1, noSetuid: 2, noDevices: 4, idMap: 0x100000 };

export const pathOf = (fd: number): string => `/proc/self/fd/${fd}`;

/** Closes a descriptor once `use` has returned. */
export function closing<T>(fd: number, use: (fd: number) => T): T {
  try {
    return use(fd);
  } finally {
    closeSync(fd);
  }
}

/** A bind mount of an open file or folder. */
export function cloneTree(file: number, withSubmounts: boolean): number {
  const flags = CLONE | O_CLOEXEC | AT_EMPTY_PATH | (withSubmounts ? AT_RECURSIVE : 0);
  return syscall("copying a mount", OPEN_TREE, file, "", flags);
}

/** An option with an empty value is a flag. */
export function newFilesystem(type: string, options: Record<string, string>): number {
  const doing = `making a mount of type ${type}`;
  return closing(syscall(doing, FSOPEN, type, CLOSE_ON_EXEC), (context) => {
    for (const [key, value] of Object.entries({ source: type, ...options }))
      syscall(`${doing} with ${key}`, FSCONFIG, context, value ? SET_STRING : SET_FLAG, key, value || 0);
    syscall(doing, FSCONFIG, context, CREATE);
    return syscall(doing, FSMOUNT, context, CLOSE_ON_EXEC);
  });
}

export function attach(tree: number, point: number): void {
  syscall("attaching a mount", MOVE_MOUNT, tree, "", point, "", BOTH_BY_DESCRIPTOR);
}

/** Adds attributes. It also makes the mount private, so that nothing mounted on the host later arrives without them. */
export function restrict(tree: number, attributes: number, { recursive = true, namespace = 0 } = {}): void {
  const change = new BigUint64Array([attributes, 0, MS_PRIVATE, namespace].map(BigInt));
  const flags = AT_EMPTY_PATH | (recursive ? AT_RECURSIVE : 0);
  syscall(
    namespace ? "mapping owners" : "restricting a mount",
    MOUNT_SETATTR,
    tree,
    "",
    flags,
    change,
    change.byteLength,
  );
}
