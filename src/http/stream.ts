import { LIMITS } from "../../protocol/limits.ts";
import type { Caller } from "../access/caller.ts";

export type Write = (bytes: Uint8Array) => Promise<void>;

/**
 * An answer whose body is written as it comes, at the client's pace, for as long as the token holds.
 * If `produce` fails, the body is cut, so that the client cannot take what it got for the whole.
 */
export function streamResponse(
  caller: Caller,
  headers: Record<string, string>,
  source: { close(): void },
  produce: (write: Write) => Promise<unknown>,
): Response {
  const { readable, writable } = new IdentityTransformStream();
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
  caller.waitUntil(
    caller.lease
      .during(produce(write))
      .finally(() => {
        clearTimeout(idle);
        source.close();
      })
      .then(() => writer.close())
      .catch((error) => writer.abort(error)),
  );
  // Without no-transform the edge compresses the body, and so holds it back.
  const always = { "cache-control": "no-store, no-transform", "x-content-type-options": "nosniff" };
  return new Response(readable, { headers: { ...always, ...headers } });
}
