import { SandplaneError } from "../../../../protocol/errors.ts";
import { LIMITS } from "../../../../protocol/limits.ts";

interface NodeModules {
  "node:zlib": { createGunzip(options: { chunkSize: number }): AsyncIterable<Uint8Array> };
  "node:stream": { pipeline(from: AsyncIterable<Uint8Array>, to: object, done: () => void): void };
}

declare const process: { getBuiltinModule<Name extends keyof NodeModules>(name: Name): NodeModules[Name] };

/** Inflates only as fast as it is read. Workerd's `DecompressionStream` would hold all that a small body inflates to. */
export async function* gunzip(body: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
  const inflated = process.getBuiltinModule("node:zlib").createGunzip({ chunkSize: LIMITS.dataFrameBytes });
  process.getBuiltinModule("node:stream").pipeline(body, inflated, () => {});
  try {
    yield* inflated;
  } catch (error) {
    throw error instanceof SandplaneError
      ? error
      : new SandplaneError("invalid", "the body is not whole and valid gzip");
  }
}
