import { readSync } from "node:fs";
import type { Call } from "../../../protocol/call.ts";
import { SandplaneError } from "../../../protocol/errors.ts";
import { WRITABLE_PATHS } from "../../../protocol/guest.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import { asUser } from "../user.ts";
import { inBatches, type Steps } from "./batches.ts";
import { errorAt } from "./errors.ts";
import { openTop } from "./folders.ts";
import { SEEK, seek, unless } from "./system.ts";
import { END_BYTES, encodeHeader } from "./tar/encode.ts";
import { ARCHIVE_LIMITS, type Entry, type Extent, paddingOf, refusal, storedBytes } from "./tar/entry.ts";
import { type Found, Walk } from "./walk.ts";

/** Gathers small writes into full frames. */
class Output {
  #bytes = Buffer.alloc(LIMITS.dataFrameBytes);
  #at = 0;

  /** `fill` puts up to `most` of the bytes from `done` on into place, and says how many. Without it they are zeros. */
  *write(count: number, fill?: (into: Buffer, at: number, most: number, done: number) => number): Steps {
    for (let done = 0; done < count; ) {
      const most = Math.min(count - done, this.#bytes.length - this.#at);
      const filled = fill ? fill(this.#bytes, this.#at, most, done) : most;
      done += filled;
      this.#at += filled;
      if (this.#at < this.#bytes.length) continue;
      yield this.#bytes;
      this.#bytes = Buffer.alloc(this.#bytes.length);
      this.#at = 0;
    }
  }

  *end(): Steps {
    yield* this.write(END_BYTES);
    yield this.#bytes.subarray(0, this.#at);
  }
}

function* findExtents(fd: number, { path, size }: Entry): Generator<undefined, Extent[]> {
  const extents: Extent[] = [];
  for (let end = 0; ; yield) {
    const start = unless("ENXIO", () => seek(fd, end, SEEK.data)) ?? size;
    if (start >= size) return extents;
    end = Math.min(size, seek(fd, start, SEEK.hole));
    if (extents.push([start, end - start]) > ARCHIVE_LIMITS.extents) {
      throw refusal(path, `has more than ${ARCHIVE_LIMITS.extents} holes`, "too_large");
    }
  }
}

function* writeEntry(output: Output, { entry, fd, hasHoles }: Found, keepHoles: boolean): Steps {
  if (keepHoles && hasHoles) entry.extents = yield* findExtents(fd as number, entry);
  const header = encodeHeader(entry);
  yield* output.write(header.length, (into, at, most, done) => header.copy(into, at, done, done + most));
  for (const [offset, length] of entry.extents ?? [[0, entry.size]]) {
    yield* output.write(length, (into, at, most, done) => {
      const count = readSync(fd as number, into, at, most, offset + done);
      if (count === 0) throw new SandplaneError("conflict", "the file shrank while it was being read");
      return count;
    });
  }
  yield* output.write(paddingOf(storedBytes(entry)));
}

/** A capture names its folders from the root, and keeps holes, which not every reader of tar understands. */
function* writeFolders(folders: readonly string[], capturing: boolean): Steps {
  const output = new Output();
  for (const folder of folders) {
    const walk = new Walk();
    try {
      for (const found of walk.from(openTop(folder), capturing ? folder.slice(1) : undefined)) {
        if (found) yield* writeEntry(output, found, capturing);
        yield;
      }
    } catch (error) {
      throw errorAt(error, capturing && walk.path ? "/" : folder, walk.path);
    }
  }
  yield* output.end();
}

export function pack(folder: string, call: Call): Promise<void> {
  return inBatches(writeFolders([folder], false), call, asUser);
}

export function capture(call: Call): Promise<void> {
  return inBatches(writeFolders(WRITABLE_PATHS, true), call, (batch) => asUser(batch, true));
}
