import { ChangesHeaders, ChangesQuery } from "../../protocol/api/changes.ts";
import { EVENTS, type Route, route } from "../http/route.ts";
import { followChanges } from "./feed.ts";

export const changeRoutes: Route[] = [
  route(
    {
      method: "get",
      path: "/v1/events",
      summary: "Follow changes to the sandboxes, execs, approvals and runners that this token may see",
      scope: "any",
      forBound: true,
      query: ChangesQuery,
      headers: ChangesHeaders,
      answers: { 200: EVENTS },
    },
    ({ caller, query, headers }) => followChanges(caller, headers["last-event-id"], query.follow ?? true),
  ),
];
