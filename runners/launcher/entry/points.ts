import { chownSync, lstatSync, mkdirSync, renameSync, writeFileSync } from "node:fs";
import { USER } from "../../../protocol/guest.ts";
import { O_PATH, openPath, RESOLVE } from "../../linux/open.ts";
import { closing, pathOf } from "../mounts.ts";

function openOrMake(folder: number, name: string, isFolder: boolean): number {
  const path = `${pathOf(folder)}/${name}`;
  const found = lstatSync(path, { throwIfNoEntry: false });
  if (!(isFolder ? found?.isDirectory() : found?.isFile())) {
    // To refuse would lock the sandbox's user out of its files for good, and to remove would lose one.
    if (found) renameSync(path, `${pathOf(folder)}/${name.slice(0, 50)}.displaced-${Date.now()}`);
    if (isFolder) mkdirSync(path);
    else writeFileSync(path, "", { flag: "wx" });
    chownSync(path, USER.id, USER.id);
  }
  return openPath(name, O_PATH, `opening ${name}`, { at: folder, resolve: RESOLVE.noSymlinks });
}

/** Opens the place for a mount, and makes it if need be. It follows no link, because the sandbox may have left any. */
export function openMountPoint(root: number, target: string, isFolder: boolean): number {
  const walk = (folder: number, [name = "", ...rest]: string[]): number =>
    rest.length === 0
      ? openOrMake(folder, name, isFolder)
      : closing(openOrMake(folder, name, true), (next) => walk(next, rest));
  return walk(root, target.split("/").slice(1));
}
