import { existsSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import type { Logger } from "pino";
import { isWithin } from "../../../protocol/paths.ts";
import type { Shape } from "../backend.ts";
import type { Slot } from "../slot.ts";
import type { ContainerSpec, Containers } from "./containers.ts";
import { stepsTo } from "./folders.ts";

interface Kept {
  /** What differs between the container that fills a slot and its lasting one. */
  shape: { readOnlyWorkspace: boolean; mounts: number };
  sinceMs: number;
}

const fileOf = (slot: Slot): string => join(slot.path, "container.json");

/** A writable root is the container's own layer, so that container lasts as long as its slot. */
export const keepsContainer = (slot: Slot): boolean => existsSync(fileOf(slot));

/** A link on the way to a mount could put the sandbox's files over the guest's own. */
async function refuseLinks(containers: Containers, { name, binds }: ContainerSpec): Promise<void> {
  const targets = ["/run", ...binds.map(({ target }) => target)];
  const outermost = targets.filter((target) => !targets.some((other) => other !== target && isWithin(other, target)));
  // A mount point itself cannot be renamed, but a folder above it can.
  for (const path of new Set(outermost.map(stepsTo).flatMap((steps) => (steps.length > 1 ? steps : [])))) {
    if (await containers.isSymlink(name, path))
      throw new Error(`the sandbox has made ${path} a symlink, and it must be a folder`);
  }
}

/** Finds the slot's lasting container or makes it, and resolves with the time when it was made. */
export async function keepContainer(
  slot: Slot,
  { readOnlyWorkspace, mounts }: Shape,
  spec: ContainerSpec,
  containers: Containers,
  log: Logger,
): Promise<number> {
  const shape = { readOnlyWorkspace, mounts: mounts.length };
  const kept: Kept | undefined = keepsContainer(slot) ? JSON.parse(readFileSync(fileOf(slot), "utf8")) : undefined;
  if (kept && isDeepStrictEqual(kept.shape, shape)) {
    if (await containers.exists(spec.name)) return refuseLinks(containers, spec).then(() => kept.sinceMs);
    log.warn({ slot: slot.id }, "the engine has lost a container, as after a prune, so its root starts afresh");
  }
  rmSync(fileOf(slot), { force: true });
  await containers.remove(spec.name);
  await containers.create(spec);
  const made: Kept = { shape, sinceMs: Date.now() };
  writeFileSync(`${fileOf(slot)}.new`, JSON.stringify(made), { flush: true });
  renameSync(`${fileOf(slot)}.new`, fileOf(slot));
  return made.sinceMs;
}
