import { Count, PageQuery, pageOf } from "../../protocol/api/common.ts";
import { CreateSnapshot, Snapshot } from "../../protocol/api/snapshots.ts";
import type { HttpContext } from "../http/enter.ts";
import { parse } from "../http/parse.ts";
import { BYTES, KEYED, type Route, route } from "../http/route.ts";
import { getPart, putPart } from "./bucket.ts";
import { deleteSnapshot, findSnapshot, listSnapshots, takeSnapshot, viewSnapshot } from "./snapshots.ts";

const PART = { path: "/v1/runners/snapshots/{id}/{part}", scope: "runner" } as const;

const onPart =
  (transfer: typeof putPart) =>
  ({ env, req }: HttpContext): Promise<Response> =>
    transfer(env, req.raw, req.param("id") ?? "", parse(Count, req.param("part"), "part"));

export const snapshotRoutes: Route[] = [
  route(
    {
      method: "post",
      path: "/v1/sandboxes/{id}/snapshots",
      summary: "Store a sandbox's files as they are now",
      scope: "sandboxes",
      headers: KEYED,
      forBound: false,
      body: CreateSnapshot,
      answers: { 201: Snapshot },
    },
    ({ caller, params, body, headers }) => takeSnapshot(caller, params.id, body, headers["idempotency-key"]),
  ),
  route(
    {
      method: "get",
      path: "/v1/snapshots",
      summary: "List snapshots",
      scope: "read",
      query: PageQuery,
      answers: { 200: pageOf(Snapshot) },
    },
    ({ caller, query }) => listSnapshots(caller, query),
  ),
  route(
    { method: "get", path: "/v1/snapshots/{id}", summary: "Get a snapshot", scope: "read", answers: { 200: Snapshot } },
    ({ caller, params }) => findSnapshot(caller, params.id).then(viewSnapshot),
  ),
  route(
    {
      method: "delete",
      path: "/v1/snapshots/{id}",
      summary: "Delete a snapshot",
      scope: "sandboxes",
      answers: { 204: null },
    },
    ({ caller, params }) => deleteSnapshot(caller, params.id),
  ),
  {
    ...PART,
    method: "put",
    summary: "Store a part of a snapshot",
    body: BYTES,
    answers: { 204: null },
    handle: onPart(putPart),
  },
  { ...PART, method: "get", summary: "Read a part of a snapshot", answers: { 200: BYTES }, handle: onPart(getPart) },
];
