import type { Hub } from "./hub/hub.ts";

export interface Env {
  DB: D1Database;
  HUB: DurableObjectNamespace<Hub>;
  ADMIN_TOKEN?: string;
}
