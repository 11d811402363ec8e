import { NO_BYTES, toBytes } from "../../protocol/bytes.ts";
import { hasCode, SandplaneError } from "../../protocol/errors.ts";
import { newId } from "../../protocol/ids.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { ApiRequest, CallOptions, Http } from "./http.ts";
import { chunksOf } from "./streams.ts";

export type FileData = string | Uint8Array | Blob | ReadableStream<Uint8Array> | AsyncIterable<Uint8Array>;

export interface WriteOptions extends CallOptions {
  /** Permission bits, such as `0o755`. By default an existing file keeps its mode, and a new one gets `0o644`. */
  mode?: number | undefined;
  /** Called after each part, with how many bytes the sandbox has so far. */
  onProgress?: ((bytes: number) => void) | undefined;
}

interface Part {
  bytes: Uint8Array;
  last: boolean;
}

/** Node's fetch copies a body several times and frees the copies late, so the largest parts would take 500 MB. */
export const PART_BYTES = LIMITS.uploadPartBytes / 4;

/** A slow source sends what it has this often, or the server would drop the upload as idle. */
const FLUSH_MS = LIMITS.uploadIdleMs / 4;

/** Less than this is simply sent again after a failure, without asking how much had arrived. */
const RESUMABLE_BYTES = 1024 * 1024;

const ABANDON_MS = 2000;

function chunksIn(data: FileData): Iterable<Uint8Array> | AsyncIterable<Uint8Array> {
  if (typeof data === "string") return [toBytes(data)];
  if (data instanceof Uint8Array) return [data];
  if (data instanceof Blob) return chunksOf(data.stream());
  if (data instanceof ReadableStream) return chunksOf(data);
  if (Symbol.asyncIterator in Object(data)) return data;
  throw new SandplaneError("invalid", "a file's data must be a string, a Uint8Array, a Blob or a stream");
}

/** Every part is a view of one buffer, so it is good only until the next is asked for. */
async function* partsOf(data: FileData): AsyncGenerator<Part> {
  let buffer = NO_BYTES;
  let held = 0;
  let heldSince = Date.now();
  for await (const chunk of chunksIn(data)) {
    if (!(chunk instanceof Uint8Array)) throw new SandplaneError("invalid", "a file's stream must give bytes");
    for (let at = 0; at < chunk.length; ) {
      if (held === PART_BYTES || Date.now() - heldSince >= FLUSH_MS) {
        yield { bytes: buffer.subarray(0, held), last: false };
        held = 0;
        heldSince = Date.now();
      }
      const piece = chunk.subarray(at, at + PART_BYTES - held);
      if (held + piece.length > buffer.length) {
        const grown = new Uint8Array(Math.min(PART_BYTES, Math.max(held + piece.length, held * 4)));
        grown.set(buffer.subarray(0, held));
        buffer = grown;
      }
      buffer.set(piece, held);
      held += piece.length;
      at += piece.length;
    }
  }
  yield { bytes: buffer.subarray(0, held), last: true };
}

/** After a failure, only what the sandbox still lacks is sent again. */
async function sendPart(http: Http, request: ApiRequest, start: number, { bytes, last }: Part): Promise<void> {
  const retry = http.retry(request.signal);
  const end = start + bytes.length;
  let held = start;
  let offset = start;
  for (;;) {
    try {
      const query = { ...request.query, offset, commit: last };
      return await http.call({ ...request, query, body: bytes.subarray(offset - start), once: true });
    } catch (error) {
      const wanted = hasCode(error, "conflict") ? error.details.offset : undefined;
      if (wanted === undefined || wanted < start || wanted >= offset) {
        await retry.after(error);
        // An empty part at the end either finds that all had arrived, or is refused with the offset to go on from.
        offset = end;
      } else {
        if (wanted > held) retry.progressed();
        held = offset = wanted;
      }
    }
  }
}

/** Frees the room that the parts take. If this fails too, they expire. */
async function abandon(http: Http, { path, query }: ApiRequest, upload: string): Promise<void> {
  const signal = AbortSignal.timeout(ABANDON_MS);
  await http.call({ method: "DELETE", path, query: { ...query, upload }, once: true, signal }).catch(() => {});
}

export async function upload(http: Http, request: ApiRequest, data: FileData, options: WriteOptions): Promise<void> {
  const query = { ...request.query, mode: options.mode?.toString(8).padStart(3, "0") };
  let id: string | undefined;
  let sent = 0;
  try {
    for await (const part of partsOf(data)) {
      if (!id && part.last && part.bytes.length < RESUMABLE_BYTES) {
        await http.call({ ...request, query, body: part.bytes });
      } else {
        id ??= newId("rq");
        await sendPart(http, { ...request, query: { ...query, upload: id } }, sent, part);
      }
      sent += part.bytes.length;
      options.onProgress?.(sent);
    }
  } catch (error) {
    if (id) await abandon(http, request, id);
    throw error;
  }
}
