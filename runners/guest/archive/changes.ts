import { dlopen } from "bun:ffi";
import { closeSync } from "node:fs";
import { sleep } from "../../../protocol/async.ts";
import { check, cString, libc } from "../../linux/libc.ts";
import { sync } from "../files/off-thread.ts";
import { status } from "../files/system.ts";

const F_DUPFD_CLOEXEC = 1030;
const EBUSY = 16;
/** Up to here, syncing each one is cheap, and does not wait for what others have written to a shared filesystem. */
const FEW = 64;
/** Writing out starts after this many files, on another core, so that little is left to wait for at the end. */
const HEAD_START = 2048;

const { symbols: threads } = dlopen("libpthread.so.0", {
  pthread_create: { args: ["ptr", "ptr", "ptr", "i64"], returns: "i32" },
  pthread_tryjoin_np: { args: ["u64", "ptr"], returns: "i32" },
});
const { symbols: loader } = dlopen("libdl.so.2", { dlsym: { args: ["ptr", "ptr"], returns: "ptr" } });

/** `syncfs` can take seconds and the runtime has no asynchronous form, so it is the whole body of a thread. */
async function syncFilesystem(fd: number): Promise<void> {
  const thread = new BigUint64Array(1);
  const result = new Int32Array(2);
  if (threads.pthread_create(thread, null, loader.dlsym(null, cString("syncfs")), fd) !== 0) {
    throw new Error("could not start a thread to write the files to disk");
  }
  while (threads.pthread_tryjoin_np(thread[0] as bigint, result) === EBUSY) await sleep(1);
  if (result[0] !== 0) throw new Error("the files could not be written to disk");
}

const duplicate = (fd: number): number => check(libc.fcntl(fd, F_DUPFD_CLOEXEC, 0), "open");

/** Notes which files and folders have changed, to make them all durable at once. */
export class Changes {
  readonly #few: number[] = [];
  readonly #filesystems = new Map<number, number>();

  #sinceSync = 0;
  #early: Promise<void> | undefined;
  #earlyFailure: unknown;

  file(fd: number): void {
    if (++this.#sinceSync >= HEAD_START) this.#early ??= this.#syncEarly();
    if (this.#few.length <= FEW) this.#few.push(duplicate(fd));
  }

  folder(fd: number): void {
    this.file(fd);
    const { device } = status(fd);
    if (!this.#filesystems.has(device)) this.#filesystems.set(device, duplicate(fd));
  }

  async sync(): Promise<void> {
    await this.#early;
    if (this.#earlyFailure) throw this.#earlyFailure;
    const syncs = this.#few.length > FEW ? [...this.#filesystems.values()].map(syncFilesystem) : this.#few.map(sync);
    // None may still be using its descriptor when a failure closes them.
    await Promise.allSettled(syncs);
    await Promise.all(syncs);
  }

  close(): void {
    for (const fd of [...this.#few, ...this.#filesystems.values()]) closeSync(fd);
  }

  /** On copies of the descriptors, since `close` does not wait for it. The kernel reports a failure only once. */
  async #syncEarly(): Promise<void> {
    this.#sinceSync = 0;
    const syncCopy = (copy: number): Promise<void> => syncFilesystem(copy).finally(() => closeSync(copy));
    await Promise.all([...this.#filesystems.values()].map(async (fd) => syncCopy(duplicate(fd)))).catch((error) => {
      this.#earlyFailure = error;
    });
    this.#early = undefined;
  }
}
