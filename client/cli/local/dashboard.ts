import { createHash } from "node:crypto";
import { extname } from "node:path";
import { dashboardFiles } from "./package.ts";

const TYPES: Record<string, string> = {
  ".html": "text/html; charset=utf-8",
  ".js": "text/javascript",
  ".css": "text/css",
  ".svg": "image/svg+xml",
};

/** Stands in for Cloudflare's assets binding. Nothing is bundled or read until somebody opens the page. */
export function localAssets(): (request: Pick<Request, "url" | "headers">) => Promise<Response> {
  let files: ReturnType<typeof dashboardFiles> | undefined;
  return async ({ url, headers }) => {
    files ??= dashboardFiles();
    const path = new URL(url).pathname.slice(1) || "index.html";
    const bytes = (await files).get(path);
    if (!bytes) return new Response(null, { status: 404 });
    const etag = `"${createHash("sha256").update(bytes).digest("base64url")}"`;
    const head = { etag, "cache-control": "no-cache", "content-type": TYPES[extname(path)] ?? "text/plain" };
    const isKnown = headers.get("if-none-match") === etag;
    return new Response(isKnown ? null : bytes, { status: isKnown ? 304 : 200, headers: head });
  };
}
