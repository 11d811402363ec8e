import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { parse, stringify } from "smol-toml";
import { PACKAGE } from "../../../runners/backends/package.ts";

/** A checkout builds from its source each time, and never reads this folder. */
const BUILT_PLANE = join(PACKAGE, "dist/plane");
const IS_CHECKOUT = existsSync(join(PACKAGE, "client/cli/main.ts"));

/** What a built control plane's folder holds. */
export const PLANE_FILES = {
  config: "wrangler.toml",
  worker: "worker.js",
  dashboard: "dashboard",
  migrations: "migrations",
} as const;

export const wranglerConfig = () =>
  parse(readFileSync(join(IS_CHECKOUT ? PACKAGE : BUILT_PLANE, PLANE_FILES.config), "utf8"));

/** The Worker as one module. Only a checkout can take another entry than the one in `wrangler.toml`. */
export async function workerScript(main?: string): Promise<string> {
  if (!IS_CHECKOUT) return readFileSync(join(BUILT_PLANE, PLANE_FILES.worker), "utf8");
  return (await import("./bundle.ts")).bundleWorker(main ?? join(PACKAGE, String(wranglerConfig().main)));
}

/** The dashboard's files, by their paths beneath the site's root. */
export async function dashboardFiles(): Promise<Map<string, Uint8Array>> {
  if (IS_CHECKOUT) return (await import("./bundle.ts")).bundleDashboard();
  const folder = join(BUILT_PLANE, PLANE_FILES.dashboard);
  const files = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  const paths = files.map(({ parentPath, name }) => join(parentPath, name));
  return new Map(paths.map((path) => [relative(folder, path), readFileSync(path)]));
}

export async function writeDashboard(folder: string): Promise<void> {
  for (const [path, bytes] of await dashboardFiles()) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), bytes);
  }
}

/** Fills a folder with `PLANE_FILES`. Wrangler can deploy from there, with no source and no build step. */
export async function writePlane(folder: string): Promise<void> {
  if (!IS_CHECKOUT) return cpSync(BUILT_PLANE, folder, { recursive: true });
  const { build: _, assets, ...config } = wranglerConfig();
  const built = {
    ...config,
    main: PLANE_FILES.worker,
    assets: { ...(assets as object), directory: PLANE_FILES.dashboard },
  };
  const [script] = await Promise.all([workerScript(), writeDashboard(join(folder, PLANE_FILES.dashboard))]);
  writeFileSync(join(folder, PLANE_FILES.worker), script);
  writeFileSync(join(folder, PLANE_FILES.config), stringify(built));
  cpSync(join(PACKAGE, "migrations"), join(folder, PLANE_FILES.migrations), {
    recursive: true,
    filter: (path) => !path.endsWith("/meta"),
  });
}
