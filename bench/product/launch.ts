import type { Isolation } from "../../protocol/api/sandboxes.ts";
import type { TestEngine } from "../../test/support/engines.ts";
import { log } from "../harness/log.ts";
import { scratchFolder } from "../harness/scratch.ts";
import { freePort, type ServiceSpec } from "../harness/service.ts";

/** Keeps Miniflare and wrangler from calling Cloudflare. */
export const OFFLINE_ENV: Record<string, string> = {
  CLOUDFLARE_CF_FETCH_ENABLED: "false",
  WRANGLER_SEND_METRICS: "false",
  WRANGLER_SEND_ERROR_REPORTS: "false",
  // The banner checks for a newer version.
  WRANGLER_HIDE_BANNER: "true",
};

export function sandplane(...args: string[]): ServiceSpec["argv"] {
  return [process.execPath, "bin/sandplane.js", ...args];
}

/** How the product is to run. */
export interface Variant {
  pool: boolean;
  policy: boolean;
  backend: Isolation;
  engine: TestEngine | undefined;
}

/** What one installation of the product has to itself. */
export interface Installation {
  name: string;
  base: string;
  port: string;
  runnerEnv: Record<string, string>;
}

export async function newInstallation(kind: string, { pool, backend, engine }: Variant): Promise<Installation> {
  const name = pool ? kind : `${kind}-cold`;
  log(`Starting Sandplane under ${kind}, on ${backend}, with the pool ${pool ? "on" : "off"}`);
  return {
    name,
    base: scratchFolder(name, 0o711),
    port: String(await freePort()),
    runnerEnv: {
      ...(engine?.env ?? { SANDPLANE__RUNNER__BACKEND: backend }),
      ...(!pool && { SANDPLANE__POOL__SIZE: "0" }),
    },
  };
}
