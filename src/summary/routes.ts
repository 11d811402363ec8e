import { Summary, SummaryQuery } from "../../protocol/api/summary.ts";
import { type Route, route } from "../http/route.ts";
import { getSummary } from "./summary.ts";

export const summaryRoutes: Route[] = [
  route(
    {
      method: "get",
      path: "/v1/summary",
      summary: "Get a tenant's sandboxes by state, its use, and time series of its execs",
      scope: "read",
      query: SummaryQuery,
      answers: { 200: Summary },
    },
    ({ caller, query }) => getSummary(caller, query),
  ),
];
