import { createHash } from "node:crypto";
import { createWriteStream, mkdirSync, rmSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { constants, createZstdCompress, createZstdDecompress } from "node:zlib";
import { type Call, Channel } from "../../protocol/call.ts";
import { asSandplaneError, SandplaneError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { type SnapshotContents, snapshotRoom } from "../../protocol/link.ts";
import { StoredSnapshot } from "./bucket.ts";
import type { Identity } from "./identity.ts";
import type { Run } from "./run.ts";

const CHUNK = { chunkSize: LIMITS.dataFrameBytes };

async function* bytesOf(call: Call): AsyncGenerator<Uint8Array> {
  for await (const { bytes } of call) yield bytes;
}

/** Makes a call that ends with `work` or with the signal, so that no guest is left frozen or waited for. */
async function calling<T>(
  run: Run,
  method: "archive.capture" | "archive.restore",
  signal: AbortSignal,
  work: (call: Call) => Promise<T>,
): Promise<T> {
  signal.throwIfAborted();
  const call = run.peer.open(method, null);
  const cancel = (): void => call.cancel(asSandplaneError(signal.reason));
  signal.addEventListener("abort", cancel);
  try {
    return await work(call);
  } finally {
    signal.removeEventListener("abort", cancel);
    call.cancel();
  }
}

async function feed(call: Call, input: AsyncIterable<Uint8Array>): Promise<void> {
  for await (const bytes of input) await call.send(Channel.data, bytes);
  call.end();
  await call.result;
}

/** Copies one sandbox's files straight into another on this host. */
export function copyFiles(from: Run, to: Run, signal: AbortSignal): Promise<void> {
  return calling(from, "archive.capture", signal, (capture) =>
    calling(to, "archive.restore", signal, (restore) => feed(restore, bytesOf(capture))),
  );
}

async function compress(capture: Call, path: string, room: number): Promise<SnapshotContents> {
  const hash = createHash("sha256");
  let bytes = 0;
  await pipeline(
    bytesOf(capture),
    createZstdCompress({ ...CHUNK, params: { [constants.ZSTD_c_compressionLevel]: 1 } }),
    async function* (packed: AsyncIterable<Buffer>) {
      for await (const chunk of packed) {
        bytes += chunk.length;
        if (bytes > room) throw new SandplaneError("too_large", "the snapshot is larger than the sandbox's disk");
        hash.update(chunk);
        yield chunk;
      }
    },
    createWriteStream(path, { mode: 0o600 }),
  ).catch((error) => {
    const full = error.code === "ENOSPC" || error.code === "EDQUOT";
    throw full ? new SandplaneError("disk_full", "the runner's disk has no room for the snapshot") : error;
  });
  return { bytes, sha256: hash.digest("hex") };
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
  take(run: Run, id: string, signal: AbortSignal): Promise<SnapshotContents> {
    const path = join(this.#folder, id);
    const room = snapshotRoom(run.limits.diskMb);
    return run.snapshots.take(async () => {
      try {
        const contents = await calling(run, "archive.capture", signal, (capture) => compress(capture, path, room));
        // The upload needs no guest, so it outlasts a stop or a delete.
        await new StoredSnapshot(this.#identity, id).upload(path, contents.bytes);
        return contents;
      } finally {
        await rm(path, { force: true });
      }
    });
  }

  async restore(run: Run, id: string, contents: SnapshotContents, signal: AbortSignal): Promise<void> {
    const stored = new StoredSnapshot(this.#identity, id, signal);
    const hash = createHash("sha256");
    async function* hashed(): AsyncGenerator<Uint8Array> {
      for await (const bytes of stored.download(contents.bytes)) {
        hash.update(bytes);
        yield bytes;
      }
    }
    // A failed download shows when the tar is read. So a guest's refusal is not hidden by the early end that it causes.
    const tar = createZstdDecompress(CHUNK);
    pipeline(hashed(), tar).catch(() => {});
    await calling(run, "archive.restore", signal, (restore) => feed(restore, tar)).finally(() => tar.destroy());
    if (hash.digest("hex") !== contents.sha256) throw new Error(`snapshot ${id} is damaged`);
  }
}
