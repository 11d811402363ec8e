import { Hono } from "hono";
import { SandplaneError } from "../protocol/errors.ts";
import { accessRoutes } from "./access/routes.ts";
import { disclose } from "./db/database.ts";
import { migrate } from "./db/migrate.ts";
import type { Env } from "./env.ts";
import { execRoutes } from "./execs/routes.ts";
import { fileRoutes } from "./files/routes.ts";
import { openApiDocument } from "./http/openapi.ts";
import { discardBody } from "./http/parse.ts";
import type { HttpContext } from "./http/route.ts";
import { imageRoutes } from "./images/routes.ts";
import { runnerRoutes } from "./runners/routes.ts";
import { sandboxRoutes } from "./sandboxes/routes.ts";
import { snapshotRoutes } from "./snapshots/routes.ts";

const routes = [
  ...sandboxRoutes,
  ...execRoutes,
  ...fileRoutes,
  ...snapshotRoutes,
  ...imageRoutes,
  ...accessRoutes,
  ...runnerRoutes,
];

/** Parts of the public contract that this release does not have. */
const UNBUILT = /^\/v1\/approvals(\/|$)/;

async function errorResponse(cause: unknown, { req }: HttpContext): Promise<Response> {
  const error = disclose(cause);
  // It fails if the client has gone, and then nobody reads the answer.
  await discardBody(req.raw).catch(() => {});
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

app.notFound((context) => {
  const { method, path } = context.req;
  const error = UNBUILT.test(path)
    ? new SandplaneError("not_supported", `${method} ${path} is not supported yet`)
    : new SandplaneError("not_found", `there is no route ${method} ${path}: see /openapi.json`);
  return errorResponse(error, context);
});
app.onError(errorResponse);
