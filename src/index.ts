import { app } from "./app.ts";
import type { Env } from "./env.ts";
import { servePreview } from "./previews/serve.ts";

export { Hub } from "./hub/hub.ts";

export default {
  fetch: (request: Request, env: Env, context: ExecutionContext): Response | Promise<Response> =>
    servePreview(request, env, context) ?? app.fetch(request, env, context),
};
