import { chmodSync, mkdirSync, renameSync, symlinkSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { look } from "./local.ts";
import type { Received, Tree } from "./receive.ts";

function stamp(path: string, { mode, modifiedAt }: Received): void {
  if (modifiedAt) utimesSync(path, modifiedAt, modifiedAt);
  chmodSync(path, mode);
}

/** Puts a file or a symlink at a path in one step. A rename replaces a symlink there, and never follows it. */
export function put(received: Received, path: string, staging: string): void {
  const { staged = join(staging, "symlink") } = received;
  if (received.type === "symlink") symlinkSync(received.content, staged);
  else stamp(staged, received);
  renameSync(staged, path);
}

/** Makes folders open, and gives them their own modes and times once they are full. */
export class NewFolders {
  readonly #made: [string, Received][] = [];

  make(path: string, received: Received): void {
    mkdirSync(path, 0o700);
    this.#made.push([path, received]);
  }

  finish(): void {
    for (const [path, received] of this.#made.reverse()) stamp(path, received);
  }
}

/** Copies over what `root` holds, as cp does: folders merge, and neither replaces a file nor is replaced by one. */
export function placeTree(tree: Tree, root: string, staging: string): void {
  function checked(path: string, { type }: Received): boolean {
    const there = look(path);
    if (!there || there.isDirectory() === (type === "directory")) return there !== undefined;
    const kind = there.isDirectory() ? "folder" : there.isSymbolicLink() ? "symlink" : "file";
    throw new Error(`cannot replace the ${kind} ${path} with a ${type === "directory" ? "folder" : type}`);
  }

  // A folder comes before its contents, so every path's folders have been seen to be real ones.
  const folders = new NewFolders();
  try {
    for (const [name, received] of tree) {
      const path = join(root, name);
      const exists = checked(path, received);
      if (received.type !== "directory") put(received, path, staging);
      else if (!exists) folders.make(path, received);
    }
  } finally {
    folders.finish();
  }
}
