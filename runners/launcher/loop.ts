import { closeSync, constants, openSync, readFileSync, rmSync } from "node:fs";
import { check, libc } from "../linux/libc.ts";
import { makeNode } from "./calls.ts";
import { STAGE } from "./stage.ts";

const LOOP_CTL_GET_FREE = 0x4c82;
const LOOP_CONFIGURE = 0x4c0a;
/** `struct loop_config`, in 32-bit words. */
const CONFIG = { words: 76, file: 0, blockSize: 1, flags: 15 };
const AUTOCLEAR = 4;
/** The sandbox's filesystem caches each page already. The kernel ignores this where the host's cannot do it. */
const DIRECT_IO = 16;
const MOST_ATTEMPTS = 100;

/** Gives the device a node of our own, because the `/dev` of a container does not get those of new devices. */
function makeFreeDevice(): string {
  const control = openSync("/dev/loop-control", "r+");
  let name: string;
  try {
    name = `loop${check(libc.ioctl(control, LOOP_CTL_GET_FREE, null), "finding a free loop device")}`;
  } finally {
    closeSync(control);
  }
  const [major = 0, minor = 0] = readFileSync(`/sys/block/${name}/dev`, "latin1").split(":").map(Number);
  const number = ((minor & 0xff) | (major << 8) | ((minor >> 8) << 20)) >>> 0;
  const path = `${STAGE}/${name}`;
  makeNode(path, constants.S_IFBLK | 0o600, number);
  return path;
}

/** Attaches an open file to a loop device. The kernel detaches it once `use` is over and nothing has it mounted. */
export function withLoopDevice(file: number, use: (device: string) => void): void {
  const config = new Uint32Array(CONFIG.words);
  config[CONFIG.file] = file;
  config[CONFIG.blockSize] = 4096;
  config[CONFIG.flags] = AUTOCLEAR | DIRECT_IO;
  for (let attempt = 1, attached = false; !attached; attempt++) {
    const path = makeFreeDevice();
    let device: number | undefined;
    try {
      device = openSync(path, "r+");
      check(libc.ioctl(device, LOOP_CONFIGURE, config), "attaching a loop device");
      attached = true;
      use(path);
    } catch (error) {
      // Another program took the device first, or is just letting go of it.
      const lostRace = !attached && ["EBUSY", "ENXIO"].includes((error as { code: string }).code);
      if (!lostRace || attempt === MOST_ATTEMPTS) throw error;
    } finally {
      if (device !== undefined) closeSync(device);
      rmSync(path);
    }
  }
}
