import { chmodSync, chownSync, closeSync, existsSync, mkdirSync, openSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { sleep } from "../../protocol/async.ts";
import { messageOf } from "../../protocol/errors.ts";
import { type Disk, LAYER } from "../../protocol/launcher.ts";
import { cString, libc } from "../linux/libc.ts";
import { calls } from "./calls.ts";
import { format } from "./format.ts";
import { withLoopDevice } from "./loop.ts";
import { MNT_DETACH } from "./mounts.ts";
import { mount } from "./stage.ts";

const [MS_NOSUID, MS_NODEV] = [2, 4];
const [LOCK_EX, LOCK_NB] = [2, 4];
/** `discard` punches freed blocks out of the file, and `noinit_itable` keeps the kernel from filling its holes. */
const OPTIONS = "discard,noinit_itable,errors=remount-ro";
const OLD_MOUNT_MS = 20_000;

const mounted = new Set<string>();

/** It fails only if the daemon has removed the mount point, which unmounts too. */
function detach(mountPoint: string): void {
  libc.umount2(cString(mountPoint), MNT_DETACH);
  mounted.delete(mountPoint);
}

// The mount namespace outlives the launcher, for as long as any of its guests does.
process.on("exit", () => mounted.forEach(detach));

/**
 * Two mounts of one file would ruin it. The lock belongs to the open file, which the loop device keeps, so it holds
 * until the last mount has been written out and has gone, whichever processes die meanwhile.
 */
async function lock(file: number): Promise<void> {
  const deadline = performance.now() + OLD_MOUNT_MS;
  for (let pause = 1; calls.flock(file, LOCK_EX | LOCK_NB) !== 0; pause = Math.min(pause * 2, 50)) {
    if (performance.now() > deadline) throw new Error("it is still in use");
    await sleep(pause);
  }
}

async function attach({ file: path, mountPoint, createMb }: Disk): Promise<void> {
  const file = openSync(path, createMb === undefined ? "r+" : "wx+", 0o600);
  try {
    await lock(file);
    if (createMb !== undefined) await format(file, path, createMb);
    withLoopDevice(file, (device) => mount(device, mountPoint, "ext4", MS_NOSUID | MS_NODEV, OPTIONS));
    mounted.add(mountPoint);
  } finally {
    closeSync(file);
  }
}

function makeFolders({ mountPoint, folders, folderOwner }: Disk): void {
  for (const { name, mode } of folders) {
    const path = join(mountPoint, name);
    if (existsSync(path)) continue;
    mkdirSync(path);
    chmodSync(path, mode);
    chownSync(path, folderOwner, folderOwner);
  }
}

/** Keeps a disk mounted while `work` lasts. Only the thread that staged sees it, so file calls must be synchronous. */
export async function withDisk<T>(disk: Disk, work: () => T | Promise<T>): Promise<T> {
  await attach(disk).catch((error) => {
    throw new Error(`cannot mount the disk ${disk.file}: ${messageOf(error)}`);
  });
  try {
    makeFolders(disk);
    return await work();
  } finally {
    detach(disk.mountPoint);
  }
}

export function inspect(disk: Disk): Promise<{ empty: boolean }> {
  const isEmpty = ({ name }: { name: string }): boolean => readdirSync(join(disk.mountPoint, name)).length === 0;
  return withDisk(disk, () => ({ empty: disk.folders.every(isEmpty) && !existsSync(join(disk.mountPoint, LAYER)) }));
}
