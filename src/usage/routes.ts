import { Metrics, UsageQuery, UsageReport } from "../../protocol/api/usage.ts";
import { atRest } from "../../protocol/usage.ts";
import type { Caller } from "../access/caller.ts";
import { type Route, route } from "../http/route.ts";
import { RunnerClient } from "../hub/client.ts";
import { findSandbox, requireLive } from "../sandboxes/lookup.ts";
import { limitsOf } from "../sandboxes/view.ts";
import { getUsage } from "./totals.ts";

export async function getMetrics(caller: Caller, id: string): Promise<Metrics> {
  const row = requireLive(await findSandbox(caller, id));
  const [{ state, runnerId }, limits] = [row, limitsOf(row)];
  if (state !== "running" && state !== "paused") return { ...atRest(state), limits };
  const runner = new RunnerClient(caller.env, runnerId, caller.signal, caller.tenantId);
  return Metrics.parse({ ...(await runner.request("usage.metrics", { id })).result, limits });
}

export const usageRoutes: Route[] = [
  route(
    {
      method: "get",
      path: "/v1/usage",
      summary: "Get totals of measured cpu, memory and execs",
      scope: "read",
      query: UsageQuery,
      answers: { 200: UsageReport },
    },
    ({ caller, query }) => getUsage(caller, query),
  ),
  route(
    {
      method: "get",
      path: "/v1/sandboxes/{id}/metrics",
      summary: "Get what a sandbox is using now",
      scope: "read",
      answers: { 200: Metrics },
    },
    ({ caller, params }) => getMetrics(caller, params.id),
  ),
];
