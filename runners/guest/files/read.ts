import { constants, fstatSync } from "node:fs";
import { toBytes } from "../../../protocol/bytes.ts";
import { type Call, Channel } from "../../../protocol/call.ts";
import { SandplaneError } from "../../../protocol/errors.ts";
import type { ByteRange, FileHead, FileRead } from "../../../protocol/files.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import type { Actor } from "./actor.ts";
import { errno } from "./errors.ts";
import { readAt, release } from "./off-thread.ts";
import { closing, find, fullPath } from "./paths.ts";
import { reopen } from "./system.ts";

function openFile(path: string): number {
  return closing(find(fullPath(path)), (found) => {
    const stats = fstatSync(found);
    if (!stats.isFile()) throw errno(stats.isDirectory() ? "EISDIR" : "ENXIO");
    return reopen(found, constants.O_RDONLY);
  });
}

function bounds(range: ByteRange, size: number): [start: number, end: number] {
  if ("suffix" in range) return [Math.max(0, size - range.suffix), size];
  return [range.first, Math.min(size, (range.last ?? size) + 1)];
}

function headOf(fd: number, { path, range, ifMatch, ifRange }: FileRead): FileHead {
  const stats = fstatSync(fd, { bigint: true });
  const size = Number(stats.size);
  // A program can set the time of modification, but not that of the change.
  const etag = `"${[stats.ino, stats.size, stats.ctimeNs].map((part) => part.toString(36)).join("-")}"`;
  if (ifMatch && !ifMatch.includes(etag)) throw new SandplaneError("conflict", `${path}: the file has changed`);
  if (!range || (ifRange ?? etag) !== etag) return { etag, size, start: 0, length: size, partial: false };
  const [start, end] = bounds(range, size);
  if (start >= end)
    throw new SandplaneError("range_not_satisfiable", `${path}: the file has ${size} bytes`, { offset: size });
  return { etag, size, start, length: end - start, partial: true };
}

export async function readFile(read: FileRead, call: Call, as: Actor): Promise<void> {
  const fd = as(() => openFile(read.path));
  try {
    const head = headOf(fd, read);
    const end = head.length > (read.atMost ?? Infinity) ? 0 : head.start + head.length;
    // The head waits for the first bytes, so that a small read is one message.
    let pending: Uint8Array | undefined = toBytes(JSON.stringify(head));
    // Two buffers take turns: what was sent from one has been copied by the time that a read into the other ends.
    const buffers: Buffer[] = [];
    for (let at = head.start, turn = 0; at < end; turn ^= 1) {
      buffers[turn] ??= Buffer.allocUnsafeSlow(Math.min(end - at, LIMITS.dataFrameBytes));
      const bytes = (buffers[turn] as Buffer).subarray(0, end - at);
      const count = await readAt(fd, bytes, at);
      if (count === 0) throw new SandplaneError("conflict", `${read.path}: the file shrank while it was being read`);
      if (pending) await call.send(Channel.stdout, pending);
      pending = undefined;
      await call.send(Channel.data, bytes.subarray(0, count));
      at += count;
    }
    if (pending) await call.send(Channel.stdout, pending);
  } finally {
    void release(fd);
  }
}
