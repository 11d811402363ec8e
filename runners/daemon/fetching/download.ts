import { setTimeout as wait } from "node:timers/promises";
import type { Artifact } from "../../../protocol/api/sources.ts";
import { backoffMs } from "../../../protocol/async.ts";
import { SandplaneError } from "../../../protocol/errors.ts";
import { bodyOf, type GetOptions, get, StatusError } from "./http.ts";
import type { PartialFile } from "./partial.ts";

/** In a row, without getting any further. */
const MOST_ATTEMPTS = 5;
const RANGE_NOT_SATISFIABLE = 416;

type Expected = Pick<Artifact, "url" | "size" | "sha256">;

/** The server's file is not the one that was asked for. */
export class Mismatch extends Error {}

/** Whether a failure may be gone at the next attempt. */
export function mayPass(error: unknown): boolean {
  if (error instanceof StatusError) return error.status >= 500 || error.status === 429 || error.status === 408;
  return !(error instanceof SandplaneError || error instanceof Mismatch);
}

async function fetchRest({ url, size }: Expected, partial: PartialFile, options: GetOptions): Promise<void> {
  const range = partial.length > 0 && { range: `bytes=${partial.length}-` };
  const answer = await get(new URL(url), { ...options, admit: (to) => ({ ...options.admit?.(to), ...range }) });
  try {
    const { statusCode, headers } = answer;
    // A server that ignores Range sends the whole file.
    const from = statusCode === 206 ? Number(/^bytes (\d+)-/.exec(headers["content-range"] ?? "")?.[1]) : 0;
    if (from !== 0 && from !== partial.length) throw new Mismatch("the server sent another range than was asked for");
    const stated = Number(statusCode === 206 ? headers["content-range"]?.split("/")[1] : headers["content-length"]);
    if (stated >= 0 && stated !== size) throw new Mismatch(`it has ${stated} bytes, but size says ${size}`);
    if (from === 0) await partial.clear();
    const tooMuch = (): Error => new Mismatch(`it has more than the ${size} bytes that size says`);
    for await (const bytes of bodyOf(answer, size - from, tooMuch)) await partial.append(bytes);
    if (partial.length < size) throw new Error(`it ended after ${partial.length} bytes, but size says ${size}`);
  } finally {
    answer.destroy();
  }
}

async function fill(artifact: Expected, partial: PartialFile, options: GetOptions): Promise<void> {
  const { signal } = options;
  for (let attempt = 1, furthest = partial.length; partial.length < artifact.size; attempt++) {
    try {
      await fetchRest(artifact, partial, options);
    } catch (error) {
      // Keeps what came for the next attempt. If it was the disk that failed, this throws that error.
      await partial.flush();
      if (error instanceof StatusError && error.status === RANGE_NOT_SATISFIABLE) throw new Mismatch(error.message);
      if (partial.length > furthest) [attempt, furthest] = [0, partial.length];
      if (attempt >= MOST_ATTEMPTS || !mayPass(error)) throw error;
      await wait(backoffMs(attempt, 100, 5000), null, { signal });
    }
  }
  await partial.flush();
  if (partial.sha256 !== artifact.sha256) throw new Mismatch(`its sha256 is ${partial.sha256}, not ${artifact.sha256}`);
}

/** Completes the file, and returns once it is known to be the one expected. */
export async function download(artifact: Expected, partial: PartialFile, options: GetOptions): Promise<void> {
  const inherited = partial.length > 0;
  try {
    await fill(artifact, partial, options);
  } catch (error) {
    // What an earlier download left may be from another URL, or damaged by a power loss.
    if (!(inherited && error instanceof Mismatch)) throw error;
    await partial.clear();
    await fill(artifact, partial, options);
  }
}
