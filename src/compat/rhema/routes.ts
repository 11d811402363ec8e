import type { DoorRoute } from "../door.ts";

export const rhemaRoutes: DoorRoute[] = [];
