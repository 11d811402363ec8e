import type { Hub } from "./hub/hub.ts";

export interface Env {
  DB: D1Database;
  SNAPSHOTS: R2Bucket;
  HUB: DurableObjectNamespace<Hub>;
  ASSETS: Fetcher;
  ADMIN_TOKEN?: string;
  /** `debug` adds a line for each request. */
  LOG_LEVEL?: string;
  /** Encrypts what tenants store in confidence. */
  SECRETS_KEY?: string;
  /** What previews' hosts end in, such as `example.com`, or `https://example.com:8443` behind a proxy. */
  PREVIEW_DOMAIN?: string;
  /** The origins whose pages may call the API, with commas between. None by default. */
  CORS_ORIGINS?: string;
  /** With `true`, the ports of a sandbox made through E2B's API are public unless it says otherwise, as at E2B. */
  E2B_PUBLIC_TRAFFIC?: string;
}
