// Finds what a user's path names. All of it is synchronous, and is called as the user.
import { closeSync, fstatSync, statSync } from "node:fs";
import { absolute } from "../../../protocol/paths.ts";
import { O_PATH, type OpenOptions, openFolder, openPath } from "../../linux/open.ts";
import type { ByteString } from "../archive/tar/entry.ts";
import { errno } from "./errors.ts";
import { asBytes, isProc, makeFolder, type Place, unless } from "./system.ts";

const TEMPORARY = /^\.sandplane-[0-9a-f]{16}$/;

export function temporaryName(): ByteString {
  return `.sandplane-${Buffer.from(crypto.getRandomValues(new Uint8Array(8))).toString("hex")}`;
}

export function isTemporary(name: ByteString): boolean {
  return TEMPORARY.test(name);
}

/** Whichever user it acts as, the kernel lets the guest into its own memory and descriptors. */
function outsideProc(fd: number): number {
  if (!isProc(fd)) return fd;
  closeSync(fd);
  throw errno("IN_PROC");
}

/** Uses a descriptor once. */
export function closing<T>(fd: number, work: (fd: number) => T): T {
  try {
    return work(fd);
  } finally {
    closeSync(fd);
  }
}

/** From the root, and with its final slash, which says that it must be a folder. */
export function fullPath(path: string): ByteString {
  return asBytes(absolute(path) + (/(^|\/)\.?$/.test(path) ? "/" : ""));
}

/** A descriptor that only stands for the file, so that nothing happens to a FIFO or a device. */
export function find(path: ByteString): number {
  return outsideProc(openPath(Buffer.from(path, "latin1"), O_PATH, "open"));
}

export function findFolder(path: ByteString, options?: OpenOptions): number {
  return outsideProc(openFolder(Buffer.from(path, "latin1"), "open", options));
}

/** The folder's path, and the last name. That is `.` or `..` where the path has no name of its own. */
export function split(path: ByteString): [folder: ByteString, name: ByteString] {
  const names = path.split("/").filter(Boolean);
  const name = names.pop() ?? ".";
  return [path.startsWith("/") ? `/${names.join("/")}` : names.join("/") || ".", name];
}

/** What is kept in memory would count against the guest, and not against the sandbox's own limit. */
export function requireOnDisk(folder: number): void {
  if (fstatSync(folder).dev === statSync("/dev/shm").dev) throw errno("IN_MEMORY");
}

/** Finds a folder, after making what is missing of it. */
export function ensureFolder(path: ByteString): number {
  const found = unless("ENOENT", () => findFolder(path));
  if (found !== undefined) return found;
  const [parent, name] = split(path);
  closing(ensureFolder(parent), (folder) => {
    requireOnDisk(folder);
    unless("EEXIST", () => makeFolder(folder, name));
  });
  return findFolder(path);
}

/** Where the path's last name is, for a call that takes that name away or replaces it. The caller closes the folder. */
export function placeOf(path: ByteString, reach: typeof ensureFolder = findFolder): Place {
  const [folder, name] = split(path);
  if (name === "." || name === "..") throw errno("NO_NAME");
  return { folder: reach(folder), name };
}
