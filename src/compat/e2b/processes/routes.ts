import type { DoorRoute } from "../../door.ts";

export const e2bProcessRoutes: DoorRoute[] = [];
