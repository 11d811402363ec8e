import { createHash } from "node:crypto";
import { extname, join, relative } from "node:path";
import { build } from "esbuild";

const SOURCE = join(import.meta.dirname, "../../../dashboard");
const TYPES: Record<string, string> = {
  ".html": "text/html; charset=utf-8",
  ".js": "text/javascript",
  ".css": "text/css",
  ".svg": "image/svg+xml",
};

/** The dashboard's files, by their paths beneath the site's root. */
export async function bundleDashboard(): Promise<Map<string, Uint8Array>> {
  const { outputFiles } = await build({
    absWorkingDir: SOURCE,
    entryPoints: { index: "index.html", "assets/main": "main.tsx", "assets/icon": "icon.svg" },
    chunkNames: "assets/[hash]",
    external: ["/assets/*"],
    loader: { ".html": "copy", ".svg": "copy" },
    outdir: SOURCE,
    ...{ bundle: true, splitting: true, minify: true, write: false, format: "esm", jsx: "automatic" },
  });
  return new Map(outputFiles.map(({ path, contents }) => [relative(SOURCE, path), contents]));
}

/** Stands in for Cloudflare's assets binding. Nothing is bundled until somebody opens the page. */
export function localAssets(): (request: Pick<Request, "url" | "headers">) => Promise<Response> {
  let files: ReturnType<typeof bundleDashboard> | undefined;
  return async ({ url, headers }) => {
    files ??= bundleDashboard();
    const path = new URL(url).pathname.slice(1) || "index.html";
    const bytes = (await files).get(path);
    if (!bytes) return new Response(null, { status: 404 });
    const etag = `"${createHash("sha256").update(bytes).digest("base64url")}"`;
    const head = { etag, "cache-control": "no-cache", "content-type": TYPES[extname(path)] ?? "text/plain" };
    const isKnown = headers.get("if-none-match") === etag;
    return new Response(isKnown ? null : bytes, { status: isKnown ? 304 : 200, headers: head });
  };
}
