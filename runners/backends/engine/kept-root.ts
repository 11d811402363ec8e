import { existsSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import type { Logger } from "pino";
import type { Shape } from "../backend.ts";
import type { Slot } from "../slot.ts";
import type { ContainerSpec, Containers } from "./containers.ts";

interface Kept {
  /** What differs between the container that fills a slot and its lasting one. */
  shape: { readOnlyWorkspace: boolean; mounts: number };
  sinceMs: number;
}

const fileOf = (slot: Slot): string => join(slot.path, "container.json");

/** A writable root is the container's own layer, so that container lasts as long as its slot. */
export const keepsContainer = (slot: Slot): boolean => existsSync(fileOf(slot));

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
    if (await containers.exists(spec.name)) return kept.sinceMs;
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
