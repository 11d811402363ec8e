import { app, sandboxDoors } from "./app.ts";
import { forSandboxDoors } from "./compat/e2b/api/hosts.ts";
import type { Env } from "./env.ts";
import { withCors } from "./http/cors.ts";
import { servePreview } from "./previews/serve.ts";

export { Hub } from "./hub/hub.ts";

export default {
  fetch(request: Request, env: Env, context: ExecutionContext): Response | Promise<Response> {
    const inside = forSandboxDoors(request);
    if (inside) return sandboxDoors.fetch(inside, env, context);
    return servePreview(request, env, context) ?? withCors(request, env, () => app.fetch(request, env, context));
  },
};
