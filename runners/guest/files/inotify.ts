import { dlopen } from "bun:ffi";
import { constants, readSync } from "node:fs";
import { Signal } from "../../../protocol/async.ts";
import { check, cString, libc } from "../../linux/libc.ts";
import type { ByteString } from "../archive/tar/entry.ts";
import { failedWith } from "./errors.ts";
import { release } from "./off-thread.ts";
import { O_CLOEXEC, pathOf } from "./system.ts";

const { symbols: c } = dlopen("libc.so.6", {
  inotify_add_watch: { args: ["i32", "ptr", "u32"], returns: "i32" },
  inotify_init1: { args: ["i32"], returns: "i32" },
  inotify_rm_watch: { args: ["i32", "i32"], returns: "i32" },
});

export const IN = {
  modify: 0x2,
  attributes: 0x4,
  movedFrom: 0x40,
  movedTo: 0x80,
  create: 0x100,
  delete: 0x200,
  deleteSelf: 0x400,
  moveSelf: 0x800,
  overflow: 0x4000,
  ignored: 0x8000,
  onlyNamed: 0x4000000,
  isFolder: 0x40000000,
} as const;

const { overflow, ignored, isFolder, ...WANTED } = IN;
const MASK = Object.values(WANTED).reduce((mask: number, bit) => mask | bit, 0);
const [F_SETFL, F_SETOWN, O_ASYNC] = [4, 8, 0x2000];
const EVENT_BYTES = 16;

export interface Notice {
  watch: number;
  mask: number;
  /** The same in the two halves of a move. */
  cookie: number;
  name: ByteString;
}

const arrived = new Signal();
const buffer = Buffer.alloc(16 * 1024);
process.on("SIGIO", () => arrived.notify());

/** The kernel's queue of changes. It is read only on demand, so a slow reader costs the guest no memory. */
export class Inotify {
  readonly #fd = check(c.inotify_init1(constants.O_NONBLOCK | O_CLOEXEC), "watch");
  #stopped = false;

  add(folder: number): number {
    return check(c.inotify_add_watch(this.#fd, cString(pathOf(folder)), MASK), "watch");
  }

  remove(watch: number): void {
    c.inotify_rm_watch(this.#fd, watch);
  }

  /** Waits for notices. There are none once it is stopped. */
  async next(): Promise<Notice[]> {
    while (!this.#stopped) {
      // The runtime cannot poll this kind of descriptor, so it signals, but only while somebody waits.
      libc.fcntl(this.#fd, F_SETOWN, process.pid);
      libc.fcntl(this.#fd, F_SETFL, constants.O_NONBLOCK | O_ASYNC);
      const notices = this.#read();
      if (notices.length === 0) await arrived.wait();
      libc.fcntl(this.#fd, F_SETFL, constants.O_NONBLOCK);
      if (notices.length > 0) return notices;
    }
    return [];
  }

  stop(): void {
    this.#stopped = true;
    arrived.notify();
  }

  close(): Promise<void> {
    return release(this.#fd);
  }

  #read(): Notice[] {
    let length = 0;
    try {
      length = readSync(this.#fd, buffer, 0, buffer.length, null);
    } catch (error) {
      if (!failedWith(error, "EAGAIN")) throw error;
    }
    const notices: Notice[] = [];
    for (let at = 0; at < length; ) {
      const end = at + EVENT_BYTES + buffer.readUInt32LE(at + 12);
      const [name = ""] = buffer.toString("latin1", at + EVENT_BYTES, end).split("\0", 1);
      const [mask, cookie] = [buffer.readUInt32LE(at + 4), buffer.readUInt32LE(at + 8)];
      notices.push({ watch: buffer.readInt32LE(at), mask, cookie, name });
      at = end;
    }
    return notices;
  }
}
