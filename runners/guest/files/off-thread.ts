// Calls that may wait for the disk, which the guest's one thread must not.
import { close, fsync, read, write } from "node:fs";

function offThread<T>(start: (done: (error: Error | null, value?: T) => void) => void): Promise<T> {
  return new Promise((resolve, reject) => start((error, value) => (error ? reject(error) : resolve(value as T))));
}

export function readAt(fd: number, into: Uint8Array, position: number): Promise<number> {
  return offThread((done) => read(fd, into, 0, into.length, position, done));
}

export async function append(fd: number, bytes: Uint8Array): Promise<void> {
  for (let at = 0; at < bytes.length; ) {
    at += await offThread<number>((done) => write(fd, bytes, at, bytes.length - at, null, done));
  }
}

export function sync(fd: number): Promise<void> {
  return offThread((done) => fsync(fd, done));
}

/** Closing can take long: the last descriptor of a removed file frees its blocks. */
export function release(fd: number): Promise<void> {
  return new Promise((resolve) => close(fd, () => resolve()));
}
