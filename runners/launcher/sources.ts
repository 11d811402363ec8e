// What both the launcher and the entry mount: the first for a root daemon, the second for any other.
import { chmodSync, chownSync, closeSync, existsSync, fstatSync, mkdirSync } from "node:fs";
import { dirname } from "node:path";
import type { HostTree, OverlayTree } from "../../protocol/launcher.ts";
import { O_PATH, openFolder, openPath, RESOLVE } from "../linux/open.ts";
import { newFilesystem, pathOf } from "./mounts.ts";

/** Opens the very file that was checked, or fails. */
export function openChecked({ path, name, device, inode }: HostTree): number {
  const changed = `${name} has changed since it was checked`;
  const file = openPath(path, O_PATH, changed, { resolve: RESOLVE.noSymlinks });
  const { dev, ino } = fstatSync(file, { bigint: true });
  if (`${dev}` === device && `${ino}` === inode) return file;
  closeSync(file);
  throw new Error(changed);
}

function makeFolder(path: string, owner?: number): void {
  if (existsSync(path)) return;
  makeFolder(dirname(path));
  mkdirSync(path);
  chmodSync(path, 0o755);
  if (owner !== undefined) chownSync(path, owner, owner);
}

/** Names its folders by descriptor, so that no path needs escaping or shows in the sandbox. */
export function newOverlay(
  tree: OverlayTree,
  lowers: number[],
  options: Record<string, string>,
  owner?: number,
): number {
  const folders: number[] = [];
  const open = (path: string): string => {
    makeFolder(path, owner);
    const folder = openFolder(path, "opening the root's layer");
    folders.push(folder);
    return pathOf(folder);
  };
  try {
    const layers = { lowerdir: lowers.map(pathOf).join(":"), upperdir: open(tree.upper), workdir: open(tree.work) };
    // With an index, the layer would refuse any other lower folder, and each daemon builds the system image anew.
    return newFilesystem("overlay", { ...layers, index: "off", metacopy: "off", xino: "off", ...options });
  } finally {
    for (const folder of folders) closeSync(folder);
  }
}
