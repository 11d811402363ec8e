import type { DoorRoute } from "../../door.ts";

export const e2bApiRoutes: DoorRoute[] = [];
