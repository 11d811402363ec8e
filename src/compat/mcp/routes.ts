import type { DoorRoute } from "../door.ts";

export const mcpRoutes: DoorRoute[] = [];
