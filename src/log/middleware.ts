import type { MiddlewareHandler } from "hono";
import { routePath } from "hono/route";
import type { Env } from "../env.ts";
import { traced } from "./traced.ts";

/** `traced`, for all that a Hono app serves. */
export const tracing: MiddlewareHandler<{ Bindings: Env }> = async (context, next) => {
  const response = await traced(context.req.raw, context.env, routePath(context, -1), async () => {
    await next();
    return context.res;
  });
  // Setting it copies the response.
  if (response !== context.res) context.res = response;
};
