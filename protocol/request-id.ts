import { maskCredentials } from "./redact.ts";

export const REQUEST_ID_HEADER = "x-request-id";

/** Whether an id that somebody else chose is fit for a log line and a header. */
export function isRequestId(id: unknown): id is string {
  return typeof id === "string" && /^[\w-]{8,64}$/.test(id) && maskCredentials(id) === id;
}
