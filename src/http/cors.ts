import type { Env } from "../env.ts";

const PREFLIGHT = {
  "access-control-allow-methods": "GET, POST, PUT, PATCH, DELETE",
  "access-control-max-age": "600",
};

/** Only an exact origin opens it. Neither `*` nor `null` is one. */
function isListed(origin: string, { CORS_ORIGINS = "" }: Env): boolean {
  return origin !== "null" && CORS_ORIGINS.split(/[\s,]+/).some((each) => URL.parse(each)?.origin === origin);
}

/** Lets pages of the listed origins call the API. Credentials are never allowed, for the API takes no cookies. */
export async function withCors(
  request: Request,
  env: Env,
  serve: () => Response | Promise<Response>,
): Promise<Response> {
  const origin = env.CORS_ORIGINS && request.headers.get("origin");
  const opened = origin && /^\/(v1\/|openapi\.json$)/.test(new URL(request.url).pathname) && isListed(origin, env);
  if (!opened) return serve();
  if (request.method === "OPTIONS") {
    const asked = request.headers.get("access-control-request-headers") ?? "";
    const allowed = { "access-control-allow-origin": origin, "access-control-allow-headers": asked };
    return new Response(null, { status: 204, headers: { ...PREFLIGHT, ...allowed, vary: "origin" } });
  }
  const served = await serve();
  if (served.webSocket) return served;
  const response = new Response(served.body, served);
  response.headers.set("access-control-allow-origin", origin);
  response.headers.set("access-control-expose-headers", "*");
  response.headers.append("vary", "origin");
  return response;
}
