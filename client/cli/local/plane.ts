import { convertV4MiniflareOptions, Miniflare } from "miniflare";
import { localAssets } from "./dashboard.ts";
import { workerScript, wranglerConfig } from "./package.ts";

export interface PlaneOptions {
  host: string;
  port: number;
  /** Where D1 and the hubs keep their data. */
  folder: string;
  adminToken: string;
  secretsKey: string;
  previewDomain?: string | undefined;
  corsOrigins?: string | undefined;
  /** Another entry than the one in `wrangler.toml`. */
  main?: string;
}

export interface LocalPlane {
  url: string;
  miniflare: Miniflare;
}

/** What is needed of `wrangler.toml`. Loading wrangler to read it would add a second to every start. */
interface WranglerConfig {
  name: string;
  compatibility_date: string;
  d1_databases: Array<{ binding: string }>;
  r2_buckets: Array<{ binding: string }>;
  durable_objects: { bindings: Array<{ name: string; class_name: string }> };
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
export async function startPlane({
  host,
  port,
  folder,
  adminToken,
  secretsKey,
  previewDomain = "",
  corsOrigins = "",
  main,
}: PlaneOptions): Promise<LocalPlane> {
  const config = wranglerConfig() as unknown as WranglerConfig;
  const worker = {
    name: config.name,
    compatibilityDate: config.compatibility_date,
    d1Databases: config.d1_databases.map(({ binding }) => binding),
    r2Buckets: config.r2_buckets.map(({ binding }) => binding),
    durableObjects: Object.fromEntries(
      config.durable_objects.bindings.map(({ name, class_name }) => [name, { className: class_name, useSQLite: true }]),
    ),
    serviceBindings: { ASSETS: localAssets() },
    modules: true,
    script: await workerScript(main),
    bindings: {
      ADMIN_TOKEN: adminToken,
      SECRETS_KEY: secretsKey,
      PREVIEW_DOMAIN: previewDomain,
      CORS_ORIGINS: corsOrigins,
      LOG_LEVEL: process.env.LOG_LEVEL ?? "",
      E2B_PUBLIC_TRAFFIC: process.env.E2B_PUBLIC_TRAFFIC ?? "",
    },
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
