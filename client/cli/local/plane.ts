import { join } from "node:path";
import { build } from "esbuild";
import { convertV4MiniflareOptions, Miniflare, type V4WorkerOptionsShape } from "miniflare";

const PACKAGE = join(import.meta.dirname, "../../..");

export interface PlaneOptions {
  host: string;
  port: number;
  /** Where D1 and the hubs keep their data. */
  folder: string;
  adminToken: string;
  /** Another entry than the one in `wrangler.toml`. */
  main?: string;
}

export interface LocalPlane {
  url: string;
  miniflare: Miniflare;
}

async function bundle(main: string): Promise<string> {
  const { outputFiles } = await build({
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

/** Miniflare exits on these signals at once, before the runner could stop its sandboxes. */
function keepingSignals<T>(create: () => T): T {
  const signals = ["SIGINT", "SIGTERM", "SIGHUP"] as const;
  const before = new Set(signals.flatMap((signal) => process.listeners(signal)));
  const created = create();
  for (const signal of signals) {
    for (const listener of process.listeners(signal)) if (!before.has(listener)) process.off(signal, listener);
  }
  return created;
}

/** Runs the Worker on local workerd, configured by the same `wrangler.toml` as a deployment. */
export async function startPlane({ host, port, folder, adminToken, main }: PlaneOptions): Promise<LocalPlane> {
  const { unstable_getMiniflareWorkerOptions } = await import("wrangler");
  const config = unstable_getMiniflareWorkerOptions(join(PACKAGE, "wrangler.toml"));
  const { compatibilityDate, compatibilityFlags, d1Databases, durableObjects } =
    config.workerOptions as V4WorkerOptionsShape;
  const worker = {
    name: "sandplane",
    ...{ compatibilityDate, compatibilityFlags, d1Databases, durableObjects },
    modules: true,
    script: await bundle(main ?? config.main ?? ""),
    bindings: { ADMIN_TOKEN: adminToken },
    // The usual socket leads through a router with development endpoints, which is slower and not for the public.
    unsafeDirectSockets: [{ host, port }],
  };
  const options = convertV4MiniflareOptions({
    host: "127.0.0.1",
    port: 0,
    cf: false,
    resourcePersistencePath: folder,
    workers: [worker],
  });
  const miniflare = keepingSignals(() => new Miniflare(options));
  try {
    return { url: (await miniflare.unsafeGetDirectURL()).origin, miniflare };
  } catch (error) {
    await miniflare.dispose().catch(() => {});
    throw error;
  }
}
