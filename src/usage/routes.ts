import type { Route } from "../http/route.ts";

export const usageRoutes: Route[] = [];
