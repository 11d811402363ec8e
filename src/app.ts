import { Hono } from "hono";
import { SandplaneError } from "../protocol/errors.ts";
import { PROTOCOL_VERSION } from "../protocol/link.ts";
import { accessRoutes } from "./access/routes.ts";
import { approvalRoutes } from "./approvals/routes.ts";
import { auditRoutes } from "./audit/routes.ts";
import { changeRoutes } from "./changes/routes.ts";
import { codeRoutes } from "./code/routes.ts";
import { doorRoutes, sandboxDoorRoutes } from "./compat/routes.ts";
import { DASHBOARD_PATHS, serveDashboard } from "./dashboard/routes.ts";
import { disclose } from "./db/database.ts";
import { migrate } from "./db/migrate.ts";
import type { Env } from "./env.ts";
import { execRoutes } from "./execs/routes.ts";
import { fileRoutes } from "./files/routes.ts";
import type { HttpContext } from "./http/enter.ts";
import { openApiDocument } from "./http/openapi.ts";
import { discardBody } from "./http/parse.ts";
import { refusalHeaders } from "./http/retry.ts";
import type { Route } from "./http/route.ts";
import { imageRoutes } from "./images/routes.ts";
import { tracing } from "./log/middleware.ts";
import { metricRoutes } from "./metrics/routes.ts";
import { policyRoutes } from "./policy/routes.ts";
import { previewRoutes } from "./previews/routes.ts";
import { runnerRoutes } from "./runners/routes.ts";
import { sandboxRoutes } from "./sandboxes/routes.ts";
import { secretRoutes } from "./secrets/routes.ts";
import { snapshotRoutes } from "./snapshots/routes.ts";
import { summaryRoutes } from "./summary/routes.ts";
import { usageRoutes } from "./usage/routes.ts";

const routes = [
  ...sandboxRoutes,
  ...execRoutes,
  ...codeRoutes,
  ...fileRoutes,
  ...snapshotRoutes,
  ...imageRoutes,
  ...previewRoutes,
  ...policyRoutes,
  ...approvalRoutes,
  ...secretRoutes,
  ...usageRoutes,
  ...summaryRoutes,
  ...changeRoutes,
  ...auditRoutes,
  ...accessRoutes,
  ...runnerRoutes,
  ...metricRoutes,
];

async function errorResponse(cause: unknown, { req }: HttpContext): Promise<Response> {
  const error = disclose(cause);
  // It fails if the client has gone, and then nobody reads the answer.
  await discardBody(req.raw).catch(() => {});
  return Response.json({ error }, { status: error.status, headers: refusalHeaders(error) });
}

function serving(served: Array<Pick<Route, "method" | "path" | "handle">>): Hono<{ Bindings: Env }> {
  const hono = new Hono<{ Bindings: Env }>().use(tracing);
  for (const { method, path, handle } of served) {
    hono.on(method.toUpperCase(), path.replaceAll(/\{(\w+)\}/g, ":$1"), async (context) => {
      await migrate(context.env.DB);
      return handle(context);
    });
  }
  return hono.onError(errorResponse).notFound((context) => {
    const { method, path } = context.req;
    const error = new SandplaneError("not_found", `there is no route ${method} ${path}: see /openapi.json`);
    return errorResponse(error, context);
  });
}

export const app = serving([...routes, ...doorRoutes]);

/** All that is served of ours beneath the previews' domain. */
export const sandboxDoors = serving(sandboxDoorRoutes);

for (const path of DASHBOARD_PATHS) app.get(path, serveDashboard);

let document: string | undefined;
app.get("/openapi.json", (context) => {
  document ??= JSON.stringify(openApiDocument(routes));
  return context.body(document, 200, {
    "content-type": "application/json",
    "sandplane-protocol": `${PROTOCOL_VERSION}`,
  });
});
