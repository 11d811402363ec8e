import { PageQuery, pageOf } from "../../protocol/api/common.ts";
import { PutSecret, Secret } from "../../protocol/api/secrets.ts";
import { type Route, route } from "../http/route.ts";
import { deleteSecret, listSecrets, putSecret } from "./secrets.ts";

const SECRET = { path: "/v1/secrets/{name}", scope: "manage" } as const;

export const secretRoutes: Route[] = [
  route(
    { ...SECRET, method: "put", summary: "Store a secret", body: PutSecret, answers: { 200: Secret } },
    ({ caller, params, body }) => putSecret(caller, params.name, body),
  ),
  route({ ...SECRET, method: "delete", summary: "Delete a secret", answers: { 204: null } }, ({ caller, params }) =>
    deleteSecret(caller, params.name),
  ),
  route(
    {
      method: "get",
      path: "/v1/secrets",
      summary: "List secrets, without their values",
      scope: "manage",
      query: PageQuery,
      answers: { 200: pageOf(Secret) },
    },
    ({ caller, query }) => listSecrets(caller, query),
  ),
];
