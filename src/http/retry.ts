import type { SandplaneError } from "../../protocol/errors.ts";

export function retryHeaders({ details: { retryAfterMs } }: SandplaneError): Record<string, string> {
  return retryAfterMs === undefined ? {} : { "retry-after": `${Math.ceil(retryAfterMs / 1000)}` };
}

/** For an error of a route that takes a bearer token. */
export function refusalHeaders(error: SandplaneError): Record<string, string> {
  return { ...(error.code === "unauthorized" && { "www-authenticate": "Bearer" }), ...retryHeaders(error) };
}
