import type { DoorRoute } from "./door.ts";
import { e2bApiRoutes } from "./e2b/api/routes.ts";
import { e2bFileRoutes } from "./e2b/files/routes.ts";
import { e2bInterpreterRoutes } from "./e2b/interpreter/routes.ts";
import { e2bProcessRoutes } from "./e2b/processes/routes.ts";
import { mcpRoutes } from "./mcp/routes.ts";
import { rhemaRoutes } from "./rhema/routes.ts";

export const doorRoutes: DoorRoute[] = [
  ...e2bApiRoutes,
  ...e2bProcessRoutes,
  ...e2bFileRoutes,
  ...e2bInterpreterRoutes,
  ...mcpRoutes,
  ...rhemaRoutes,
];
