import type { HttpContext } from "../http/enter.ts";

export const DASHBOARD_PATHS = ["/", "/assets/:name"];

const POLICY = [
  "default-src 'none'",
  ...["script-src", "style-src", "img-src", "connect-src"].map((kind) => `${kind} 'self'`),
  ...["base-uri", "form-action", "frame-ancestors"].map((kind) => `${kind} 'none'`),
].join("; ");

const HEADERS = {
  "content-security-policy": POLICY,
  "cross-origin-opener-policy": "same-origin",
  "referrer-policy": "no-referrer",
  "x-content-type-options": "nosniff",
};

/** Assets go through the Worker, or previews' hosts would serve them too. */
export async function serveDashboard({ env, req }: HttpContext): Promise<Response> {
  const asset = await env.ASSETS.fetch(req.raw);
  return new Response(asset.body, {
    status: asset.status,
    headers: { ...Object.fromEntries(asset.headers), ...HEADERS },
  });
}
