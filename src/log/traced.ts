import { newId } from "../../protocol/ids.ts";
import { isRequestId, REQUEST_ID_HEADER } from "../../protocol/request-id.ts";
import type { Env } from "../env.ts";
import { log, setLogLevel, withTrace } from "./log.ts";

function naming(response: Response, requestId: string): Response {
  // A preview's app may send its own.
  if (response.headers.has(REQUEST_ID_HEADER)) return response;
  try {
    response.headers.set(REQUEST_ID_HEADER, requestId);
    return response;
  } catch {
    // The headers of a response that was fetched cannot be changed.
    return naming(new Response(response.body, response), requestId);
  }
}

/** Serves a request under its id. `route` is a pattern, because a path or a query can hold a secret. */
export function traced(request: Request, env: Env, route: string, serve: () => Promise<Response>): Promise<Response> {
  setLogLevel(env);
  const given = request.headers.get(REQUEST_ID_HEADER);
  const requestId = isRequestId(given) ? given : newId("rq");
  const since = Date.now();
  return withTrace({ source: "worker", requestId, method: request.method, route }, async () => {
    const response = await serve();
    log("debug", "request", { status: response.status, ms: Date.now() - since });
    return naming(response, requestId);
  });
}
