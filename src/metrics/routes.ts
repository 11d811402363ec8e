import { type Route, route } from "../http/route.ts";
import { RAW_HEADERS } from "../http/stream.ts";
import { EXPOSITION } from "./exposition.ts";
import { planeMetrics } from "./metrics.ts";

export const metricRoutes: Route[] = [
  route(
    {
      method: "get",
      path: "/v1/metrics",
      summary: "Get metrics for Prometheus",
      scope: "read",
      answers: { 200: "text/plain" },
    },
    async ({ caller }) =>
      new Response(await planeMetrics(caller), { headers: { ...RAW_HEADERS, "content-type": EXPOSITION } }),
  ),
];
