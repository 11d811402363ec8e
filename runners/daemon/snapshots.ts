import { createHash } from "node:crypto";
import { createWriteStream, mkdirSync, openAsBlob, rmSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { constants, createZstdCompress, createZstdDecompress } from "node:zlib";
import { backoffMs, sleep } from "../../protocol/async.ts";
import { type Call, Channel } from "../../protocol/call.ts";
import { messageOf, SandplaneError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { type SnapshotContents, snapshotParts, snapshotRoom } from "../../protocol/link.ts";
import { type Identity, refusalOf } from "./identity.ts";
import type { Run } from "./run.ts";

const MOST_ATTEMPTS = 8;
const PART_MS = 5 * 60_000;
const CHUNK = { chunkSize: LIMITS.dataFrameBytes };

async function* bytesOf(call: Call): AsyncGenerator<Uint8Array> {
  for await (const { bytes } of call) yield bytes;
}

/** Gives a guest's call its input, and waits for its result. */
export async function feed(call: Call, input: AsyncIterable<Uint8Array> | Iterable<Uint8Array>): Promise<void> {
  try {
    for await (const bytes of input) await call.send(Channel.data, bytes);
    call.end();
    await call.result;
  } finally {
    call.cancel();
  }
}

/** Copies one sandbox's files straight into another on this host. */
export async function copyFiles(from: Run, to: Run): Promise<void> {
  const capture = from.peer.open("archive.capture", null);
  await from.use(feed(to.peer.open("archive.restore", null), bytesOf(capture))).finally(() => capture.cancel());
}

/** Moves snapshots between guests and the control plane's bucket. One is a tar, compressed with zstd, in parts. */
export class Snapshots {
  readonly #folder: string;
  readonly #identity: Identity;

  constructor(base: string, identity: Identity) {
    this.#identity = identity;
    this.#folder = join(base, "outgoing");
    rmSync(this.#folder, { recursive: true, force: true });
    mkdirSync(this.#folder);
  }

  /** It goes to a local file first, so that the sandbox is frozen for the reading and not for the upload. */
  async take(run: Run, id: string): Promise<SnapshotContents> {
    const path = join(this.#folder, id);
    try {
      const sha256 = await run.use(this.#capture(run, path));
      const file = await openAsBlob(path);
      for (let part = 0; part < snapshotParts(file.size); part++) {
        const body = file.slice(part * LIMITS.snapshotPartBytes, (part + 1) * LIMITS.snapshotPartBytes);
        await this.#transfer(id, part, { method: "PUT", body: await body.arrayBuffer() });
      }
      return { bytes: file.size, sha256 };
    } finally {
      await rm(path, { force: true });
    }
  }

  async restore(run: Run, id: string, contents: SnapshotContents): Promise<void> {
    const hash = createHash("sha256");
    const download = async function* (snapshots: Snapshots): AsyncGenerator<Uint8Array> {
      for (let part = 0; part < snapshotParts(contents.bytes); part++) {
        const bytes = await snapshots.#transfer(id, part, { method: "GET" });
        hash.update(bytes);
        yield bytes;
      }
    };
    await pipeline(Readable.from(download(this), { highWaterMark: 1 }), createZstdDecompress(CHUNK), (tar) =>
      feed(run.peer.open("archive.restore", null), tar),
    );
    if (hash.digest("hex") !== contents.sha256) throw new Error(`snapshot ${id} is damaged`);
  }

  async #capture(run: Run, path: string): Promise<string> {
    const call = run.peer.open("archive.capture", null);
    const hash = createHash("sha256");
    let left = snapshotRoom(run.limits.diskMb);
    try {
      await pipeline(
        bytesOf(call),
        createZstdCompress({ ...CHUNK, params: { [constants.ZSTD_c_compressionLevel]: 1 } }),
        async function* (packed: AsyncIterable<Buffer>) {
          for await (const bytes of packed) {
            left -= bytes.length;
            if (left < 0) throw new SandplaneError("too_large", "the snapshot is larger than the sandbox's disk");
            hash.update(bytes);
            yield bytes;
          }
        },
        createWriteStream(path, { mode: 0o600 }),
      );
    } finally {
      call.cancel();
    }
    return hash.digest("hex");
  }

  async #transfer(id: string, part: number, init: RequestInit): Promise<Uint8Array> {
    const { url, credential } = this.#identity;
    for (let attempt = 1; ; attempt++) {
      let status = 0;
      try {
        const answer = await fetch(`${url}/v1/runners/snapshots/${id}/${part}`, {
          ...init,
          headers: { authorization: `Bearer ${credential}` },
          signal: AbortSignal.timeout(PART_MS),
        });
        if (answer.ok) return new Uint8Array(await answer.arrayBuffer());
        status = answer.status;
        throw new Error(refusalOf(status, await answer.text()));
      } catch (error) {
        if (attempt < MOST_ATTEMPTS && (status === 0 || status >= 500)) await sleep(backoffMs(attempt, 100, 5000));
        else throw new Error(`could not transfer snapshot ${id}: ${messageOf(error)}`);
      }
    }
  }
}
