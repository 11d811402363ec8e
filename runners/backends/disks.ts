import { existsSync, mkdirSync, rmSync, statSync } from "node:fs";
import { rmdir } from "node:fs/promises";
import { join } from "node:path";
import { messageOf } from "../../protocol/errors.ts";
import { USER } from "../../protocol/guest.ts";
import type { Disk } from "../../protocol/launcher.ts";
import { PROFILES } from "../../protocol/profiles.ts";
import type { Launcher } from "./launcher.ts";
import { type Slot, WRITABLE_FOLDERS } from "./slot.ts";

const MOUNT_POINT = "mount";

/** Tries the real thing in a new folder, and says why the runner cannot give slots disks, if it cannot. */
export async function probeDisks(launcher: Launcher, folder: string): Promise<string | undefined> {
  if (process.getuid?.() !== 0) return "only root may mount";
  const mountPoint = join(folder, MOUNT_POINT);
  mkdirSync(mountPoint, { recursive: true });
  const createMb = PROFILES.default.limits.diskMb;
  try {
    await launcher.call("inspect", { file: join(folder, "probe"), mountPoint, createMb, folders: [], folderOwner: 0 });
    return undefined;
  } catch (error) {
    return messageOf(error);
  } finally {
    rmSync(folder, { recursive: true });
  }
}

/** Readies a slot's disk for the launcher, whose children see the slot at `staged`. */
export function diskOf(slot: Slot, staged: string, createMb?: number): Disk {
  if (process.getuid?.() !== 0) throw new Error(`${slot.diskFile} holds its files, and only root may mount that`);
  mkdirSync(join(slot.path, MOUNT_POINT), { recursive: true });
  return {
    file: slot.diskFile,
    mountPoint: join(staged, MOUNT_POINT),
    createMb,
    folders: WRITABLE_FOLDERS,
    folderOwner: statSync(slot.socketFolder).uid + USER.id,
  };
}

/**
 * A launcher that was killed during a launch leaves a mount in its namespace, which lives on with its other guests.
 * Linux unmounts a folder in every other namespace when it is removed.
 */
export async function releaseDisk(slot: Slot): Promise<void> {
  const mountPoint = join(slot.path, MOUNT_POINT);
  if (!existsSync(mountPoint)) return;
  await rmdir(mountPoint).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== "ENOENT") throw error;
  });
}
