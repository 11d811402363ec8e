import { WORKSPACE } from "./guest.ts";

/** A path in a sandbox, from its root. `..` stays, because only the kernel knows where it leads past a symlink. */
export function absolute(path: string): string {
  const names = (path.startsWith("/") ? path : `${WORKSPACE}/${path}`).split("/");
  return `/${names.filter((name) => name !== "" && name !== ".").join("/")}`;
}

export function childPath(folder: string, name: string): string {
  return folder === "/" ? `/${name}` : `${folder}/${name}`;
}

/** Whether `path` is `folder` or beneath it. Both are absolute and normalised. */
export function isWithin(folder: string, path: string): boolean {
  return path === folder || path.startsWith(childPath(folder, ""));
}
