import type { Env } from "../env.ts";

/** Undefined unless the request is for a preview's host. */
export function servePreview(_request: Request, _env: Env, _context: ExecutionContext): Promise<Response> | undefined {
  return undefined;
}
