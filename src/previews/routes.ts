import { Count, PageQuery, pageOf } from "../../protocol/api/common.ts";
import { CreatePreview, ForwardQuery, NewPreview, Port, Preview } from "../../protocol/api/previews.ts";
import { upgradeHeaders, withTokenProtocol } from "../execs/attach/handshake.ts";
import { parse } from "../http/parse.ts";
import { type Route, route } from "../http/route.ts";
import { isUpgrade } from "./exchange.ts";
import { allowForward, openForward } from "./forward.ts";
import { createPreview, listPreviews, revokePreview } from "./previews.ts";

const PREVIEWS = "/v1/sandboxes/{id}/previews";

export const previewRoutes: Route[] = [
  route(
    {
      method: "post",
      path: PREVIEWS,
      summary: "Make a link to a port",
      scope: "exec",
      body: CreatePreview,
      answers: { 201: NewPreview },
    },
    ({ caller, params, body, request }) => createPreview(caller, new URL(request.url), params.id, body),
  ),
  route(
    {
      method: "get",
      path: PREVIEWS,
      summary: "List the previews that still work",
      scope: "read",
      query: PageQuery,
      answers: { 200: pageOf(Preview) },
    },
    ({ caller, params, query, request }) => listPreviews(caller, new URL(request.url), params.id, query),
  ),
  route(
    {
      method: "delete",
      path: `${PREVIEWS}/{previewId}`,
      summary: "Revoke a preview",
      scope: "exec",
      answers: { 204: null },
    },
    ({ caller, params }) => revokePreview(caller, params.id, params.previewId),
  ),
  withTokenProtocol(
    route(
      {
        method: "get",
        path: "/v1/sandboxes/{id}/ports/{port}/forward",
        summary: "Open a WebSocket for one TCP connection. Without an upgrade, only ask whether that is allowed",
        scope: "exec",
        query: ForwardQuery,
        answers: { 204: null, 101: null },
      },
      async ({ caller, params, query, request }) => {
        const target = { sandboxId: params.id, port: parse(Port, parse(Count, params.port, "port"), "port") };
        const headers = isUpgrade(request) && upgradeHeaders(request);
        const until = await allowForward(caller, target, query);
        if (!headers) return undefined;
        return new Response(null, { status: 101, webSocket: openForward(caller, target, until), headers });
      },
    ),
  ),
];
