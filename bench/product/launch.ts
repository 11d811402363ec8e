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

/** What one installation of the product has to itself. */
export interface Installation {
  name: string;
  base: string;
  port: string;
  runnerEnv: Record<string, string>;
}

export async function newInstallation(kind: string, pool: boolean): Promise<Installation> {
  const name = pool ? kind : `${kind}-cold`;
  log(`Starting Sandplane under ${kind}, with the pool ${pool ? "on" : "off"}`);
  return {
    name,
    base: scratchFolder(name, 0o711),
    port: String(await freePort()),
    runnerEnv: pool ? {} : { SANDPLANE__POOL__SIZE: "0" },
  };
}
