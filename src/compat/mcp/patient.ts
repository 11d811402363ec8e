import type { CallToolRequest } from "@modelcontextprotocol/sdk/types.js";
import { withDeadline } from "../../../protocol/async.ts";
import { toBytes } from "../../../protocol/bytes.ts";
import type { Caller } from "../../access/caller.ts";
import { EVENTS } from "../../http/route.ts";
import { RAW_HEADERS, serverEvent } from "../../http/stream.ts";

const SILENCE_MS = 2000;
const STILL_WORKING = new Error("the tool is still working");

/** The answer, unless it takes longer than a short silence. */
function soon(answer: Promise<Response>): Promise<Response | undefined> {
  return withDeadline(answer, SILENCE_MS, () => STILL_WORKING).catch((error) =>
    error === STILL_WORKING ? undefined : Promise.reject(error),
  );
}

async function* events(request: CallToolRequest, answer: Promise<Response>): AsyncGenerator<string> {
  const progressToken = request.params?._meta?.progressToken;
  let response: Response | undefined;
  for (let progress = 1; !response; progress++) {
    const notification = { jsonrpc: "2.0", method: "notifications/progress", params: { progressToken, progress } };
    yield progressToken === undefined ? ": keep-alive\n\n" : serverEvent("message", notification);
    response = await soon(answer);
  }
  yield serverEvent("message", await response.json());
}

/**
 * A quick answer is plain JSON, which costs least. A slow one becomes a stream that is never silent for long.
 * The stream outlives its token, because the tool does not, and its error must still reach the client.
 */
export async function patiently(caller: Caller, request: unknown, answer: Promise<Response>): Promise<Response> {
  const quick = await soon(answer);
  if (quick) return quick;
  const { readable, writable } = new IdentityTransformStream();
  const writer = writable.getWriter();
  const relay = async (): Promise<void> => {
    for await (const event of events(request as CallToolRequest, answer)) await writer.write(toBytes(event));
    await writer.close();
  };
  caller.waitUntil(relay().catch((error) => writer.abort(error)));
  return new Response(readable, { headers: { ...RAW_HEADERS, "content-type": EVENTS } });
}
