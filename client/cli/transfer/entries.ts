import { createHash, type Hash } from "node:crypto";
import type { ReadEntry } from "tar";
import { warn } from "../print.ts";

export type Chunks = Iterable<Uint8Array> | AsyncIterable<Uint8Array>;

/** Something to put in a sandbox. A `link` is a hard link to an earlier entry. */
export interface Entry {
  /** Relative, with `/` between its names. */
  path: string;
  type: "file" | "directory" | "symlink" | "link";
  mode: number;
  modifiedAt: Date | undefined;
  size: number;
  target?: string | undefined;
  read(): Chunks;
}

/** All that counts when two versions of a path are compared. Times do not. */
export interface Version {
  type: Entry["type"] | "other";
  mode: number;
  /** A file's digest, or a symlink's target. */
  content: string;
}

/** Setuid, setgid and sticky bits never cross between a sandbox and this host. */
export const PERMISSIONS = 0o777;

export function versionOf(type: Version["type"], mode: number, content = ""): Version {
  return { type, mode: type === "symlink" ? PERMISSIONS : mode & PERMISSIONS, content };
}

export function same(one: Version | undefined, other: Version | undefined): boolean {
  return one?.type === other?.type && one?.mode === other?.mode && one?.content === other?.content;
}

export function newDigest(): Hash {
  return createHash("sha256");
}

/** An archive's name for an entry as a plain relative path, which is "." for the folder itself. */
export function safePath(name: string, strip = 0): string {
  const names = name.split("/").filter((one) => one !== "");
  const escapes = name.startsWith("/") || names.includes("..") || (process.platform === "win32" && /[\\:]/.test(name));
  if (escapes) throw new Error(`refused an archive with the entry ${name}, which is outside its folder`);
  const kept = names.slice(strip).filter((one) => one !== ".");
  return kept.join("/") || ".";
}

export const ENTRY_TYPES: Partial<Record<ReadEntry["type"], Entry["type"]>> = {
  File: "file",
  OldFile: "file",
  ContiguousFile: "file",
  Directory: "directory",
  SymbolicLink: "symlink",
  Link: "link",
};

/** A filter for the tar reader, which would leave out or rename these without a word. */
export function inspect(path: string, entry: ReadEntry): boolean {
  if (entry.type === "SparseFile" || entry.header.sparse)
    throw new Error(`${path} is sparse: pack it without --sparse`);
  if (!ENTRY_TYPES[entry.type]) warnLeftOut(path);
  else if (path.includes("\ufffd")) warn(`${path} has \ufffd where its name was not UTF-8`);
  return true;
}

/** A second name for a FIFO or a device is left out like the first. */
export function linksToLeftOut(entry: ReadEntry, leftOut: Set<string>, pathOf: (name: string) => string): boolean {
  const links = entry.type === "Link" && leftOut.has(pathOf(entry.linkpath ?? ""));
  if (links) warnLeftOut(entry.path);
  return links;
}

export function warnLeftOut(path: string): void {
  warn(`left out ${path}: it is not a file, folder or symlink`);
}
