import type { DoorRoute } from "../../door.ts";

export const e2bFileRoutes: DoorRoute[] = [];
