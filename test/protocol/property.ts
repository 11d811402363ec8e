import * as fc from "fast-check";

// A fixed seed, so that a failure is the code's and can be repeated.
fc.configureGlobal({ seed: 20_270_102, numRuns: 100 });

export { fc };

/** Cuts bytes into pieces of the given sizes, taken round and round. */
export function split(bytes: Uint8Array, sizes: number[]) {
  const pieces = [];
  for (let at = 0; at < bytes.length; at += pieces.at(-1).length) {
    pieces.push(bytes.subarray(at, at + sizes[pieces.length % sizes.length]));
  }
  return pieces;
}

export const pieceSizes = (max: number, min = 1) => fc.array(fc.integer({ min, max }), { minLength: 1, maxLength: 8 });
