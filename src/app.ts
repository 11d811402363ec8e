import { Hono } from "hono";
import { SandplaneError } from "../protocol/errors.ts";
import { accessRoutes } from "./access/routes.ts";
import { disclose } from "./db/database.ts";
import { migrate } from "./db/migrate.ts";
import type { Env } from "./env.ts";
import { execRoutes } from "./execs/routes.ts";
import { openApiDocument } from "./http/openapi.ts";
import { runnerRoutes } from "./runners/routes.ts";
import { sandboxRoutes } from "./sandboxes/routes.ts";

const routes = [...sandboxRoutes, ...execRoutes, ...accessRoutes, ...runnerRoutes];

/** Parts of the public contract that this release does not have. */
const UNBUILT = /^\/v1\/(approvals|sandboxes\/[^/]+\/(files|pause|resume|snapshots|fork|execs\/[^/]+\/attach))(\/|$)/;

function errorResponse(cause: unknown): Response {
  const error = disclose(cause);
  const headers: HeadersInit = error.code === "unauthorized" ? { "www-authenticate": "Bearer" } : {};
  return Response.json({ error }, { status: error.status, headers });
}

export const app = new Hono<{ Bindings: Env }>();

for (const { method, path, handle } of routes) {
  app.on(method.toUpperCase(), path.replaceAll(/\{(\w+)\}/g, ":$1"), async (context) => {
    await migrate(context.env.DB);
    return handle(context);
  });
}

let document: string | undefined;
app.get("/openapi.json", (context) => {
  document ??= JSON.stringify(openApiDocument(routes));
  return context.body(document, 200, { "content-type": "application/json" });
});

app.notFound(({ req: { method, path } }) =>
  errorResponse(
    UNBUILT.test(path)
      ? new SandplaneError("not_supported", `${method} ${path} is not supported yet`)
      : new SandplaneError("not_found", `there is no route ${method} ${path}: see /openapi.json`),
  ),
);
app.onError(errorResponse);
