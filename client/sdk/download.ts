import { hasCode, SandplaneError } from "../../protocol/errors.ts";
import type { ApiRequest, CallOptions, Http } from "./http.ts";
import { resume } from "./resume.ts";

export interface ReadOptions extends CallOptions {
  /** The first byte to read. 0 by default. */
  offset?: number | undefined;
  /** At most this many bytes. All the rest by default. */
  length?: number | undefined;
}

function checkCount(name: string, count: number | undefined, least: number): void {
  // A server ignores a Range that it cannot parse, and would send the whole file.
  if (count !== undefined && !(Number.isSafeInteger(count) && count >= least)) {
    throw new SandplaneError("invalid", `${name} must be a whole number, ${least} or more`, { field: name });
  }
}

/** A file's bytes across any number of connections, all from one version of it. */
export async function* download(
  http: Http,
  request: ApiRequest,
  { offset, length }: ReadOptions,
): AsyncGenerator<Uint8Array, void> {
  checkCount("offset", offset, 0);
  checkCount("length", length, 1);
  let at = offset ?? 0;
  const last = length === undefined ? "" : at + length - 1;
  let version: string | null = null;
  let end: number | undefined;

  function onHeaders(headers: Headers): void {
    const size = headers.get("content-length");
    end = size === null ? undefined : at + Number(size);
    // An edge that compresses an answer marks its tag as weak.
    version = headers.get("etag")?.replace(/^W\//, "") ?? null;
  }

  yield* resume(http, {
    request() {
      const headers: Record<string, string> = {};
      if (at > 0 || length !== undefined) headers.range = `bytes=${at}-${last}`;
      if (version !== null && at > (offset ?? 0)) headers["if-match"] = version;
      return { ...request, headers, onHeaders };
    },
    async *read(body) {
      try {
        for await (const bytes of body) {
          at += bytes.length;
          yield bytes;
        }
      } catch (error) {
        if (at !== end) throw error;
      }
      return end === undefined || at >= end;
    },
  });
}

const TAR_BLOCK_BYTES = 512;
const TAR_END_BYTES = 2 * TAR_BLOCK_BYTES;

/** An answer that has begun can fail only by being cut, so the cause has to be asked for. */
async function causeOfCut(http: Http, request: ApiRequest): Promise<unknown> {
  try {
    return await http.call({ ...request, query: { ...request.query, check: true }, once: true });
  } catch (error) {
    request.signal?.throwIfAborted();
    return hasCode(error, "forbidden", "too_large", "not_found") ? error : undefined;
  }
}

/** A folder's tar. It cannot be resumed, so it is asked for again only until its first byte has come. */
export async function* downloadArchive(http: Http, request: ApiRequest): AsyncGenerator<Uint8Array, void> {
  const retry = http.retry(request.signal);
  let size = 0;
  let zeros = 0;
  for (;;) {
    let began = false;
    try {
      const reader = (await http.open(request)).body?.getReader();
      began = true;
      while (reader) {
        const { done, value } = await http.overNetwork(reader.read());
        if (done) break;
        const lastData = value.findLastIndex((byte: number) => byte !== 0);
        zeros = lastData < 0 ? zeros + value.length : value.length - lastData - 1;
        size += value.length;
        yield value;
      }
      // A proxy can make a cut look like the end of a body.
      if (zeros >= TAR_END_BYTES && size % TAR_BLOCK_BYTES === 0) return;
      throw new SandplaneError("disconnected", "the archive stopped before its end");
    } catch (error) {
      request.signal?.throwIfAborted();
      const cause = began ? await causeOfCut(http, request) : undefined;
      if (cause || size > 0) throw cause ?? error;
      await retry.after(error);
    }
  }
}
