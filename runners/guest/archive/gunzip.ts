import type { Call } from "../../../protocol/call.ts";
import { messageOf, SandplaneError } from "../../../protocol/errors.ts";
import { LIMITS } from "../../../protocol/limits.ts";

async function* chunksOf(start: Uint8Array, call: Call): AsyncGenerator<Uint8Array> {
  yield start;
  for await (const { bytes } of call) yield bytes;
}

/** It inflates on another thread, a little ahead of the reader. */
async function* gunzip(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
  const zlib: typeof import("node:zlib") = require("node:zlib");
  const stream = zlib.createGunzip({ chunkSize: LIMITS.dataFrameBytes });
  const feed = async (): Promise<void> => {
    // The stream ends at padding, and the rest of that is read and dropped.
    for await (const bytes of chunks) if (!stream.destroyed) await new Promise((done) => stream.write(bytes, done));
    stream.end();
  };
  const fed = feed();
  fed.catch((error) => stream.destroy(error));
  try {
    yield* stream;
    await fed;
  } catch (error) {
    if (error instanceof SandplaneError) throw error;
    throw new SandplaneError("invalid", `the archive's gzip data is damaged or truncated: ${messageOf(error)}`);
  }
}

/** All of a call's input, inflated if it is gzip. */
export async function plainInput(call: Call): Promise<AsyncIterable<Uint8Array>> {
  let start = Buffer.alloc(0);
  while (start.length < 2) {
    const chunk = await call.read();
    if (!chunk) break;
    start = Buffer.concat([start, chunk.bytes]);
  }
  const chunks = chunksOf(start, call);
  return start[0] === 0x1f && start[1] === 0x8b ? gunzip(chunks) : chunks;
}
