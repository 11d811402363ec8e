import { OpenAPIHono, type RouteConfig } from "@hono/zod-openapi";
import { z } from "zod";
import { ErrorResponse } from "../../protocol/api/common.ts";
import type { Content, RouteDescription } from "./route.ts";

const NEEDS: Record<string, string> = {
  runner: "For runners, with their own secret.",
  code: "Takes a sign-in code in place of a token.",
  any: "Needs a token, of any scope.",
};

function contentOf(content: NonNullable<Content>): NonNullable<NonNullable<RouteConfig["request"]>["body"]>["content"] {
  return typeof content === "string"
    ? { [content]: { schema: { type: "string", format: "binary" } } }
    : { "application/json": { schema: content } };
}

function operationOf({ method, path, summary, scope, query, headers, body, answers }: RouteDescription): RouteConfig {
  const names = [...path.matchAll(/\{(\w+)\}/g)].map(([, name]) => [name, z.string()]);
  const responses = Object.entries({ ...answers, default: ErrorResponse as Content }).map(([status, content]) => [
    status,
    { description: status === "default" ? "An error." : "Success.", ...(content && { content: contentOf(content) }) },
  ]);
  return {
    method,
    path,
    summary,
    description: NEEDS[scope] ?? `Needs the \`${scope}\` scope.`,
    request: {
      params: z.object(Object.fromEntries(names)),
      ...(query && { query }),
      ...(headers && { headers }),
      ...(body && { body: { content: contentOf(body) } }),
    },
    responses: Object.fromEntries(responses),
  };
}

export function openApiDocument(routes: RouteDescription[]): object {
  const app = new OpenAPIHono();
  app.openAPIRegistry.registerComponent("securitySchemes", "token", { type: "http", scheme: "bearer" });
  for (const route of routes) app.openAPIRegistry.registerPath(operationOf(route));
  return app.getOpenAPI31Document({
    openapi: "3.1.0",
    info: { title: "Sandplane", version: "1" },
    security: [{ token: [] }],
  });
}
