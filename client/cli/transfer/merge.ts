import { chmodSync, readdirSync, rmdirSync, unlinkSync } from "node:fs";
import { join, posix } from "node:path";
import { warn } from "../print.ts";
import { same, type Version } from "./entries.ts";
import { localVersion, look } from "./local.ts";
import { NewFolders, put } from "./place.ts";
import type { Received, Tree } from "./receive.ts";

/** Leaves room for the suffix in a name of 255 bytes. */
const STEM_BYTES = 230;

const GIT_SETTINGS = /^((modules|worktrees)\/.+\/)?(hooks(\/.*)?|config|config\.worktree|commondir)$/is;

export interface Sides {
  /** The local folder. */
  root: string;
  /** What was copied from it. */
  start: Map<string, Version>;
  /** What the sandbox has now. */
  theirs: Tree;
  staging: string;
}

/** Removes what the command deleted, or turned from a folder into a file or back. Returns the paths that are now free. */
function removeDeleted({ root, start, theirs }: Sides): Set<string> {
  const free = new Set<string>();
  const reachable = new Map([[".", true]]);
  /** A folder that has become a symlink leads to files that are not the ones that were copied. */
  function isFolder(name: string): boolean {
    const real = reachable.get(name) ?? (isFolder(posix.dirname(name)) && look(join(root, name))?.isDirectory());
    reachable.set(name, real === true);
    return real === true;
  }

  for (const [name, was] of [...start].reverse()) {
    const now = theirs.get(name);
    if (now && (now.type === "directory") === (was.type === "directory")) continue;
    const path = join(root, name);
    const local = isFolder(posix.dirname(name)) ? localVersion(path) : undefined;
    if (local) {
      const folder = was.type === "directory" && local.type === "directory";
      if (folder ? readdirSync(path).length > 0 : !same(local, was)) {
        if (!now) warn(`conflict: the command deleted ${path}, but it changed here meanwhile, so it stays`);
        continue;
      }
      (folder ? rmdirSync : unlinkSync)(path);
    }
    free.add(name);
  }
  return free;
}

/** A free name for the sandbox's version of a path that changed on both sides. */
function beside(folder: string, name: string, why = "changed here meanwhile"): string {
  const stem = new TextDecoder().decode(Buffer.from(name).subarray(0, STEM_BYTES), { stream: true });
  let path = join(folder, `${stem}.sandbox`);
  for (let count = 2; look(path); count++) path = join(folder, `${stem}.sandbox-${count}`);
  warn(`conflict: ${join(folder, name)} ${why}, so the sandbox's version is ${path}`);
  return path;
}

/**
 * Whether a change could make the next `git` in one of the user's own repositories run a program, outside the sandbox
 * and with nothing to see in a diff.
 */
function steersGit(name: string, now: Received, start: Sides["start"]): boolean {
  const [, above = "", inside] = /^(.*?\/)??\.git(?:\/(.+))?$/is.exec(name) ?? [];
  if (!/(^|\/)\.git(\/|$)/i.test(name) || !start.has(`${above}.git`)) return false;
  return inside === undefined || now.type === "symlink" || GIT_SETTINGS.test(inside);
}

/** Applies the command's changes to the local folder, wherever that is still as it was at the start. */
export function merge(sides: Sides): void {
  const { root, start, theirs, staging } = sides;
  const free = removeDeleted(sides);
  const folders = new NewFolders();
  const located = new Map([[".", root]]);

  /** Where the contents of one of the sandbox's folders go. It is a real folder, never a symlink. */
  function folderFor(name: string): string {
    let path = located.get(name);
    if (path !== undefined) return path;
    const [above, own] = [folderFor(posix.dirname(name)), posix.basename(name)];
    path = join(above, own);
    const there = look(path);
    if (!there?.isDirectory()) {
      if (there) path = beside(above, own);
      folders.make(path, theirs.get(name) as Received);
    }
    located.set(name, path);
    return path;
  }

  function apply(name: string, now: Received, was: Version | undefined): void {
    if (now.type === "directory") {
      const path = folderFor(name);
      if (was && same(localVersion(path), was)) chmodSync(path, now.mode);
      return;
    }
    const [folder, own] = [folderFor(posix.dirname(name)), posix.basename(name)];
    const path = join(folder, own);
    const local = localVersion(path);
    if (same(local, now)) return;
    const expected = path === join(root, name) ? was : undefined;
    if (steersGit(name, now, start)) put(now, beside(folder, own, "can make git run programs here"), staging);
    else put(now, same(local, expected) ? path : beside(folder, own), staging);
  }

  try {
    for (const [name, now] of theirs) {
      if (!same(now, start.get(name))) apply(name, now, free.has(name) ? undefined : start.get(name));
    }
  } finally {
    folders.finish();
  }
}
