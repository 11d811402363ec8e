import type { DoorRoute } from "./door.ts";
import { e2bHealthRoute } from "./e2b/api/health.ts";
import { e2bApiRoutes } from "./e2b/api/routes.ts";
import { e2bFileRoutes } from "./e2b/files/routes.ts";
import { e2bInterpreterRoutes } from "./e2b/interpreter/routes.ts";
import { e2bProcessRoutes } from "./e2b/processes/routes.ts";
import { mcpRoutes } from "./mcp/routes.ts";
import { rhemaRoutes } from "./rhema/routes.ts";

/** These take only a sandbox's own passes, and never an API token. */
export const sandboxDoorRoutes: DoorRoute[] = [
  e2bHealthRoute,
  ...e2bProcessRoutes,
  ...e2bFileRoutes,
  ...e2bInterpreterRoutes,
];

export const doorRoutes: DoorRoute[] = [...e2bApiRoutes, ...sandboxDoorRoutes, ...mcpRoutes, ...rhemaRoutes];
