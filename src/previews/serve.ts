import { parse as parseCookies, serialize } from "hono/utils/cookie";
import { SandplaneError } from "../../protocol/errors.ts";
import type { PortRef } from "../../protocol/ports.ts";
import { adminSecret } from "../access/secrets.ts";
import { isAway } from "../compat/e2b/api/away.ts";
import { disclose } from "../db/database.ts";
import { migrate } from "../db/migrate.ts";
import type { Env } from "../env.ts";
import { discardBody } from "../http/parse.ts";
import { RAW_HEADERS } from "../http/stream.ts";
import { traced } from "../log/traced.ts";
import { exchange, isUpgrade } from "./exchange.ts";
import { cookieName, headersForApp, headersForVisitor, TOKEN_HEADERS } from "./headers.ts";
import { isPreviewHost, portAt, previewOrigin } from "./hosts.ts";
import { TOKEN_PARAMETER } from "./previews.ts";
import { admitVisitor } from "./visitor.ts";
import { portsOf } from "./wide.ts";

const GATEWAY_STATUS: Partial<Record<string, number>> = { conflict: 502, sandbox_paused: 503, sandbox_stopped: 503 };

/** Browsers send fetch metadata only to HTTPS and localhost. */
function isNavigation({ method, headers }: Request): boolean {
  const mode = headers.get("sec-fetch-mode");
  return method === "GET" && (mode ? mode === "navigate" : Boolean(headers.get("accept")?.includes("text/html")));
}

/** Previews are all one site to a browser, so SameSite would let another sandbox's page use this one's cookie. */
function mayUseCookie(env: Env, request: Request, url: URL, { sandboxId }: PortRef): boolean {
  const { headers } = request;
  const site = headers.get("sec-fetch-site");
  if (site === "same-origin" || site === "none" || (isNavigation(request) && !headers.has("origin"))) return true;
  const from = headers.get("origin") ?? headers.get("referer");
  if (from === null) return site === null;
  return portAt(env, url, URL.parse(from)?.hostname ?? "")?.sandboxId === sandboxId;
}

/** The rest of the query stays byte for byte: `?raw` is not `?raw=`. */
function pathWithoutToken({ pathname, search, searchParams }: URL): string {
  if (!searchParams.has(TOKEN_PARAMETER)) return pathname + search;
  const kept = search
    .slice(1)
    .split("&")
    .filter((part) => !new URLSearchParams(part).has(TOKEN_PARAMETER));
  return kept.length > 0 ? `${pathname}?${kept.join("&")}` : pathname;
}

/** Takes the token out of the address bar, before any of the app's scripts can read it. */
function tradeForCookie(origin: string, path: string, token: string): Response {
  const attributes = { path: "/", httpOnly: true, sameSite: "Lax", secure: origin.startsWith("https:") } as const;
  const cookie = serialize(cookieName(origin), token, attributes);
  return new Response(null, {
    status: 303,
    headers: { ...RAW_HEADERS, location: origin + path, "set-cookie": cookie },
  });
}

function outgoingHeaders(request: Request, origin: string, port: number, env: Env): Record<string, string> {
  const headers = headersForApp(request.headers, origin, port, adminSecret(env));
  // The edge replaces what the visitor accepts with what it does itself.
  if (request.cf?.clientAcceptEncoding) headers.set("accept-encoding", `${request.cf.clientAcceptEncoding}`);
  if (!request.body || isUpgrade(request)) headers.delete("content-length");
  else if (!headers.has("content-length")) headers.set("transfer-encoding", "chunked");
  return Object.fromEntries(headers);
}

async function serve(request: Request, url: URL, env: Env, context: ExecutionContext): Promise<Response> {
  const target = portAt(env, url);
  if (!target) throw new SandplaneError("not_found", "there is no preview at this address");
  const [origin, path] = [previewOrigin(env, url, target), pathWithoutToken(url)];
  const linked = url.searchParams.get(TOKEN_PARAMETER);
  const cookies = mayUseCookie(env, request, url, target) ? parseCookies(request.headers.get("cookie") ?? "") : {};
  const token =
    linked ?? TOKEN_HEADERS.map((name) => request.headers.get(name)).find(Boolean) ?? cookies[cookieName(origin)];
  await migrate(env.DB);
  const caller = await admitVisitor(env, request, context, target, token);
  if (linked && isNavigation(request)) return tradeForCookie(origin, path, linked);
  const { port } = target;
  const params = { ...target, method: request.method, path, headers: outgoingHeaders(request, origin, port, env) };
  const e2b = (await portsOf(env, target.sandboxId))?.e2b;
  if (e2b?.hostMask) params.headers.host = e2b.hostMask.replaceAll(/\$\{PORT\}/g, `${port}`);
  return caller.lease
    .during(
      exchange(caller, request, params, (headers) => headersForVisitor(headers, origin, port, token !== undefined)),
    )
    .catch((error) => errorPage(request, error, e2b && isAway(error) ? 502 : undefined));
}

/** Plain text, because a message can quote the app. The header tells our answers from the app's own. */
async function errorPage(request: Request, cause: unknown, instead?: number): Promise<Response> {
  const { code, message, status } = disclose(cause);
  await discardBody(request).catch(() => {});
  return new Response(`Sandplane preview: ${message}\n`, {
    status: instead ?? GATEWAY_STATUS[code] ?? status,
    headers: { ...RAW_HEADERS, "content-type": "text/plain; charset=utf-8", "sandplane-error": code },
  });
}

/** Undefined unless the request is for a preview's host. */
export function servePreview(request: Request, env: Env, context: ExecutionContext): Promise<Response> | undefined {
  const url = URL.parse(request.url);
  if (!url || !isPreviewHost(url)) return undefined;
  return traced(request, env, "preview", () =>
    serve(request, url, env, context).catch((error) => errorPage(request, error)),
  );
}
