import { type Call, Channel } from "../../../protocol/call.ts";
import { SandplaneError } from "../../../protocol/errors.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import { boot, OWN_PATHS } from "../boot.ts";
import { inSlices, type Steps } from "../files/steps.ts";
import { asBytes, readInto, SEEK, seek, unless } from "../files/system.ts";
import { errorAt } from "./errors.ts";
import { openTop } from "./folders.ts";
import { END_BYTES, encodeHeader } from "./tar/encode.ts";
import { ARCHIVE_LIMITS, type Entry, type Extent, paddingOf, refusal, shown, storedBytes } from "./tar/entry.ts";
import { type Found, Walk } from "./walk.ts";

/** Gathers small writes into full frames. */
class Output {
  /** Saves an allocation for each header. */
  readonly spare = Buffer.alloc(4096);
  #bytes = Buffer.alloc(LIMITS.dataFrameBytes);
  #at = 0;
  readonly #call: Call;

  constructor(call: Call) {
    this.#call = call;
  }

  /** `fill` puts up to `most` of the bytes from `done` on into place, and says how many. Without it they are zeros. */
  *write(count: number, fill?: (into: Buffer, at: number, most: number, done: number) => number): Steps {
    for (let done = 0; done < count; ) {
      const most = Math.min(count - done, this.#bytes.length - this.#at);
      const filled = fill ? fill(this.#bytes, this.#at, most, done) : most;
      done += filled;
      this.#at += filled;
      if (this.#at === this.#bytes.length) yield this.flush();
    }
  }

  /** While there is credit a send never waits, so it also gives the event loop a turn. */
  async flush(): Promise<void> {
    const full = this.#bytes.subarray(0, this.#at);
    this.#bytes = Buffer.alloc(this.#bytes.length);
    this.#at = 0;
    await this.#call.send(Channel.data, full);
    await new Promise(setImmediate);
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
  const header = encodeHeader(entry, output.spare);
  yield* output.write(header.length, (into, at, most, done) => header.copy(into, at, done, done + most));
  for (const [offset, length] of entry.extents ?? [[0, entry.size]]) {
    yield* output.write(length, (into, at, most, done) => {
      const count = readInto(fd as number, into.subarray(at, at + most), offset + done);
      if (count === 0)
        throw new SandplaneError("conflict", `${shown(entry.path)}: the file shrank while it was being read`);
      return count;
    });
  }
  yield* output.write(paddingOf(storedBytes(entry)));
}

/** A capture names its folders from the root, and keeps holes, which not every reader of tar understands. */
function* writeFolders(folders: readonly string[], capturing: boolean, call: Call): Steps {
  const output = new Output(call);
  for (const folder of folders) {
    const walk = new Walk(capturing ? boot.mounts?.map((target) => asBytes(target.slice(1))) : []);
    try {
      for (const found of walk.from(openTop(folder), capturing ? folder.slice(1) : undefined)) {
        if (found) yield* writeEntry(output, found, capturing);
        yield;
      }
    } catch (error) {
      throw errorAt(error, capturing && walk.path ? "/" : folder, walk.path);
    }
  }
  yield* output.write(END_BYTES);
  yield output.flush();
}

export function pack(folder: string, call: Call): Promise<void> {
  return inSlices(writeFolders([folder], false, call));
}

function* openAll(folder: string, call: Call): Steps {
  const walk = new Walk();
  try {
    for (const _ of walk.from(openTop(folder))) {
      if (call.closed) return;
      yield;
    }
  } catch (error) {
    throw errorAt(error, folder, walk.path);
  }
}

/** Finds what would stop a pack, without reading any file. */
export function checkPack(folder: string, call: Call): Promise<void> {
  return inSlices(openAll(folder, call));
}

export function capture(call: Call): Promise<void> {
  return inSlices(writeFolders(OWN_PATHS, true, call), undefined, true);
}
