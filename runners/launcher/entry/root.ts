import { closeSync, fstatSync, openSync, symlinkSync } from "node:fs";
import { messageOf } from "../../../protocol/errors.ts";
import type { Source, Step } from "../../../protocol/launcher.ts";
import { check, cString, libc } from "../../linux/libc.ts";
import { O_PATH } from "../../linux/open.ts";
import { calls } from "../calls.ts";
import { ATTRIBUTE, attach, cloneTree, closing, MNT_DETACH, newFilesystem, pathOf, restrict } from "../mounts.ts";
import { newOverlay, openChecked } from "../sources.ts";
import { openMountPoint } from "./points.ts";

const DEVICE_LINKS = { fd: "/proc/self/fd", stdin: pathOf(0), stdout: pathOf(1), stderr: pathOf(2), ptmx: "pts/ptmx" };

/** In a user namespace the kernel refuses to copy a mount without its submounts. */
const cloneWhole = (file: number): number => closing(file, () => cloneTree(file, true));

function openSource(source: Source): number {
  switch (source.kind) {
    case "handed":
      return source.fd;
    case "new":
      return newFilesystem(source.type, source.options);
    case "bind":
      return cloneWhole(openSync(source.path, O_PATH));
    case "host":
      return cloneWhole(openChecked(source));
    case "overlay":
      return closing(openSync(source.lower, O_PATH), (lower) => newOverlay(source, [lower], { userxattr: "" }));
  }
}

/** The first goes on top of the old root, where paths from `/` do not see it. */
function take({ target, source, readOnly, allow }: Step, root: number | undefined): number {
  try {
    const tree = openSource(source);
    const point =
      root === undefined ? openSync("/", O_PATH) : openMountPoint(root, target, fstatSync(tree).isDirectory());
    closing(point, () => attach(tree, point));
    const setuid = allow === "setuid" ? 0 : ATTRIBUTE.noSetuid;
    const devices = allow === "devices" ? 0 : ATTRIBUTE.noDevices;
    restrict(tree, setuid | devices | (readOnly === true ? ATTRIBUTE.readOnly : 0));
    return tree;
  } catch (error) {
    throw new Error(`cannot mount ${target}: ${messageOf(error)}`);
  }
}

/** Mounts each step, and leaves nothing else in sight. */
export function enterRoot(steps: Step[]): void {
  process.umask(0o022);
  const trees: number[] = [];
  for (const step of steps) trees.push(take(step, trees[0]));
  const [root = -1] = trees;
  for (const [name, to] of Object.entries(DEVICE_LINKS)) symlinkSync(to, `${pathOf(root)}/dev/${name}`);
  for (const tree of trees.filter((_, index) => steps[index]?.readOnly === "later"))
    restrict(tree, ATTRIBUTE.readOnly, { recursive: false });
  const here = cString(".");
  check(calls.fchdir(root), "entering the root");
  // This stacks the old root on the new one, as pivot_root(2) describes.
  check(calls.pivot_root(here, here), "changing the root");
  check(libc.umount2(here, MNT_DETACH), "detaching the old root");
  for (const tree of trees) closeSync(tree);
}
