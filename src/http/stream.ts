import { withDeadline } from "../../protocol/async.ts";
import { toBytes } from "../../protocol/bytes.ts";
import { type Call, Channel } from "../../protocol/call.ts";
import { hasCode, SandplaneError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Caller } from "../access/caller.ts";
import { disclose } from "../db/database.ts";

export type Write = (bytes: Uint8Array) => Promise<void>;

/** Without no-transform the edge compresses a body, and so holds it back. */
export const RAW_HEADERS = { "cache-control": "no-store, no-transform", "x-content-type-options": "nosniff" };

const KEEP_ALIVE_MS = 15_000;
const KEEP_ALIVE = toBytes(": keep-alive\n\n");
const LAST_EVENT_MS = 1000;

/**
 * An answer whose body is written as it comes, at the client's pace, for as long as the token holds.
 * If `produce` fails, the body is cut, so that the client cannot take what it got for the whole.
 * Workerd logs a cut as an uncaught exception, so with `tellsLapse` a token's end is told in a last event instead.
 */
export function streamResponse(
  caller: Caller,
  headers: Record<string, string>,
  source: { close(): void; tellsLapse?: boolean },
  produce: (write: Write) => Promise<unknown>,
  status = 200,
): Response {
  // Workerd sends a Content-Length only for a stream that enforces it.
  const length = headers["content-length"];
  const { readable, writable } = length ? new FixedLengthStream(Number(length)) : new IdentityTransformStream();
  const writer = writable.getWriter();
  // Workerd learns that a client has left only by writing to it, so a silent stream would hold its place for ever.
  const watch = (): number => setTimeout(() => source.close(), LIMITS.idleStreamMs);
  let idle = watch();
  const write: Write = async (bytes) => {
    clearTimeout(idle);
    idle = watch();
    if (caller.lease.expired) await caller.lease.renew();
    await writer.write(bytes);
  };
  const tellLapse = async (error: unknown): Promise<void> => {
    if (!source.tellsLapse || !hasCode(error, "unauthorized")) throw error;
    await withDeadline(writer.write(errorEvent(error)), LAST_EVENT_MS, () => error);
  };
  caller.waitUntil(
    caller.lease
      .during(produce(write))
      .finally(() => {
        clearTimeout(idle);
        source.close();
      })
      .catch(tellLapse)
      .then(() => writer.close())
      .catch((error) => writer.abort(error)),
  );
  return new Response(readable, { status, headers: { ...RAW_HEADERS, ...headers } });
}

export function serverEvent(name: string, data: unknown): string {
  return `event: ${name}\ndata: ${JSON.stringify(data)}\n\n`;
}

function errorEvent(error: unknown): Uint8Array {
  return toBytes(serverEvent("error", { error: disclose(error).toJSON() }));
}

/** Keeps a stream of server-sent events alive while `produce` runs, and tells its failure as an `error` event. */
export async function keepEvents(write: Write, source: { close(): void }, produce: () => Promise<void>): Promise<void> {
  const keepAlive = setInterval(() => write(KEEP_ALIVE).catch(() => source.close()), KEEP_ALIVE_MS);
  try {
    await produce();
  } catch (error) {
    // If it is the client that has gone, this write fails first, and nothing is logged.
    await write(KEEP_ALIVE);
    await write(errorEvent(error));
  } finally {
    clearInterval(keepAlive);
  }
}

export type Chunks = AsyncIterable<Uint8Array> | Iterable<Uint8Array>;

/** A request's body, in pieces of a frame. It throws unless the whole body came. */
export async function* chunksOf(body: ReadableStream | null): AsyncGenerator<Uint8Array> {
  const reader = body?.getReader({ mode: "byob" });
  const broken = (how: string): Error => new SandplaneError("invalid", `the request's body ${how}`);
  try {
    while (reader) {
      // A plain read gives 4 KiB at a time, and each would become a frame.
      const read = reader
        .readAtLeast(LIMITS.dataFrameBytes, new Uint8Array(LIMITS.dataFrameBytes))
        .catch(() => Promise.reject(broken("was cut short")));
      const { value, done } = await withDeadline(read, LIMITS.idleStreamMs, () => broken("stopped coming"));
      if (value?.length) yield value;
      if (done) break;
    }
  } finally {
    // What is left can then be discarded, so that the client gets to read an early answer.
    await Promise.try(() => reader?.releaseLock()).catch(() => {});
  }
}

/** Passes bytes into a call at the callee's pace. The input ends only if all of them came. */
export async function sendChunks(chunks: Chunks, call: Call): Promise<void> {
  for await (const bytes of chunks) {
    await call.send(Channel.data, bytes);
    if (call.closed) break;
  }
  call.end();
}

export function sendBody(body: ReadableStream | null, call: Call): Promise<void> {
  return sendChunks(chunksOf(body), call);
}
