// Only a checkout loads this: an installed package has the results, and no esbuild.
import { join, relative } from "node:path";
import { build } from "esbuild";
import { PACKAGE } from "../../../runners/backends/package.ts";

const SOURCE = join(PACKAGE, "dashboard");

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

const workers = new Map<string, Promise<string>>();

/** Once in a process, however many control planes it starts. */
export function bundleWorker(main: string): Promise<string> {
  const script = workers.get(main) ?? buildWorker(main);
  workers.set(main, script);
  return script;
}

async function buildWorker(main: string): Promise<string> {
  const { outputFiles } = await build({
    absWorkingDir: PACKAGE,
    entryPoints: [main],
    bundle: true,
    write: false,
    format: "esm",
    conditions: ["workerd", "worker"],
    external: ["cloudflare:*"],
    loader: { ".sql": "text" },
  });
  return outputFiles[0]?.text ?? "";
}
