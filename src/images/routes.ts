import { PageQuery, pageOf } from "../../protocol/api/common.ts";
import { Registry, RegistryLogin } from "../../protocol/api/images.ts";
import { type Route, route } from "../http/route.ts";
import { deleteRegistry, listRegistries, putRegistry } from "./registries.ts";

const ONE = { path: "/v1/registries/{host}", scope: "manage" } as const;

export const imageRoutes: Route[] = [
  route(
    {
      ...ONE,
      method: "put",
      summary: "Store the tenant's login for a registry",
      body: RegistryLogin,
      answers: { 200: Registry },
    },
    ({ caller, params, body }) => putRegistry(caller, params.host, body),
  ),
  route({ ...ONE, method: "delete", summary: "Forget a login", answers: { 204: null } }, ({ caller, params }) =>
    deleteRegistry(caller, params.host),
  ),
  route(
    {
      method: "get",
      path: "/v1/registries",
      summary: "List logins, without their passwords",
      scope: "manage",
      query: PageQuery,
      answers: { 200: pageOf(Registry) },
    },
    ({ caller, query }) => listRegistries(caller, query),
  ),
];
