// Mounts that only the host's root can make, because they show files under a sandbox's own ids.
import { closeSync, mkdtempSync, rmdirSync } from "node:fs";
import { messageOf } from "../../protocol/errors.ts";
import type { HostTree, IdMap, MappedTree, OverlayTree } from "../../protocol/launcher.ts";
import { cString, libc } from "../linux/libc.ts";
import { openFolder } from "../linux/open.ts";
import { openIdMap } from "./id-maps.ts";
import { ATTRIBUTE, attach, cloneTree, closing, MNT_DETACH, newFilesystem, pathOf, restrict } from "./mounts.ts";
import { hide, privateFiles } from "./private-files.ts";
import { newOverlay, openChecked } from "./sources.ts";
import { STAGE } from "./stage.ts";

/** Without the host's submounts, which the operator's rules have not looked at. */
function openHost(host: HostTree, namespace: number): number {
  const tree = closing(openChecked(host), (file) => cloneTree(file, false));
  try {
    restrict(tree, ATTRIBUTE.idMap, { namespace });
  } catch (error) {
    // Unmapped, the sandbox reads what any user of the host may. It must not write as ids that mean nothing there.
    if (!host.writable) return tree;
    closeSync(tree);
    throw new Error(`${host.name} can only be mounted ro: its filesystem has no idmapped mounts (${messageOf(error)})`);
  }
  return tree;
}

/** Before Linux 6.15 an overlay takes only layers that are attached somewhere. It closes the tree. */
function whileAttached<T>(tree: number, use: (tree: number) => T): T {
  const point = mkdtempSync(`${STAGE}/layer`);
  try {
    closing(openFolder(point, "opening a mount point"), (folder) => attach(tree, folder));
    return use(tree);
  } finally {
    closeSync(tree);
    libc.umount2(cString(point), MNT_DETACH);
    rmdirSync(point);
  }
}

function openOverlay(overlay: OverlayTree & { ids: IdMap }, namespace: number, hidden: string[]): number {
  const image = closing(openFolder(overlay.lower, "opening the image"), (folder) => cloneTree(folder, false));
  try {
    restrict(image, ATTRIBUTE.idMap | ATTRIBUTE.readOnly, { namespace });
  } catch (error) {
    closeSync(image);
    throw error;
  }
  const rootId = overlay.ids.uids.find(([onDisk]) => onDisk === 0)?.[1];
  return whileAttached(image, () =>
    whileAttached(newFilesystem("tmpfs", {}), (mask) => {
      hide(hidden, pathOf(image), pathOf(mask));
      // Without redirects, a folder of the image could not be renamed.
      return newOverlay(overlay, [mask, image], { redirect_dir: "on" }, rootId);
    }),
  );
}

/** Descriptors of mounts that are attached nowhere, so a launcher that dies leaves none behind. */
export async function openTrees(trees: MappedTree[]): Promise<number[]> {
  const namespaces = new Map<string, number>();
  const opened: number[] = [];
  try {
    for (const tree of trees) {
      const key = JSON.stringify(tree.ids);
      const namespace = namespaces.get(key) ?? (await openIdMap(tree.ids));
      namespaces.set(key, namespace);
      if (tree.kind === "host") opened.push(openHost(tree, namespace));
      else opened.push(openOverlay(tree, namespace, tree.publicOnly ? await privateFiles(tree.lower) : []));
    }
    return opened;
  } catch (error) {
    for (const fd of opened) closeSync(fd);
    throw error;
  } finally {
    for (const fd of namespaces.values()) closeSync(fd);
  }
}
