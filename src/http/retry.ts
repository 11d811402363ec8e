import type { SandplaneError } from "../../protocol/errors.ts";

export function retryHeaders({ details: { retryAfterMs } }: SandplaneError): Record<string, string> {
  return retryAfterMs === undefined ? {} : { "retry-after": `${Math.ceil(retryAfterMs / 1000)}` };
}
