import {
  CreateSignIn,
  CreateTenant,
  CreateToken,
  NewToken,
  PatchTenant,
  Self,
  SignIn,
  Tenant,
  Token,
  TokenQuery,
} from "../../protocol/api/access.ts";
import { PageQuery, pageOf } from "../../protocol/api/common.ts";
import { type Route, route } from "../http/route.ts";
import { getSelf } from "./self.ts";
import { createSignIn, redeemSignIn } from "./sign-ins.ts";
import { createTenant, getTenant, listTenants, patchTenant } from "./tenants.ts";
import { createToken, listTokens, revokeToken } from "./tokens.ts";

export const accessRoutes: Route[] = [
  route(
    {
      method: "post",
      path: "/v1/tenants",
      summary: "Create a tenant",
      scope: "admin",
      body: CreateTenant,
      answers: { 201: Tenant },
    },
    ({ caller, body }) => createTenant(caller, body),
  ),
  route(
    {
      method: "get",
      path: "/v1/tenants",
      summary: "List tenants",
      scope: "admin",
      query: PageQuery,
      answers: { 200: pageOf(Tenant) },
    },
    ({ caller, query }) => listTenants(caller, query),
  ),
  route(
    {
      method: "get",
      path: "/v1/tenants/{id}",
      summary: "Get a tenant, with its quota and use",
      scope: "read",
      answers: { 200: Tenant },
    },
    ({ caller, params }) => getTenant(caller, params.id),
  ),
  route(
    {
      method: "patch",
      path: "/v1/tenants/{id}",
      summary: "Change a tenant's quota",
      scope: "admin",
      body: PatchTenant,
      answers: { 200: Tenant },
    },
    ({ caller, params, body }) => patchTenant(caller, params.id, body),
  ),
  route(
    {
      method: "post",
      path: "/v1/tokens",
      summary: "Create a token",
      forBound: true,
      scope: "tokens",
      body: CreateToken,
      answers: { 201: NewToken },
    },
    ({ caller, body }) => createToken(caller, body),
  ),
  route(
    {
      method: "get",
      path: "/v1/tokens",
      summary: "List tokens",
      scope: "tokens",
      query: TokenQuery,
      answers: { 200: pageOf(Token) },
    },
    ({ caller, query }) => listTokens(caller, query),
  ),
  route(
    {
      method: "delete",
      path: "/v1/tokens/{id}",
      summary: "Revoke a token and all that it made",
      forBound: true,
      scope: "tokens",
      answers: { 204: null },
    },
    ({ caller, params }) => revokeToken(caller, params.id),
  ),
  route(
    {
      method: "get",
      path: "/v1/self",
      summary: "Get who this token is, and what it may do",
      forBound: true,
      scope: "any",
      answers: { 200: Self },
    },
    ({ caller }) => getSelf(caller),
  ),
  route(
    {
      method: "post",
      path: "/v1/sign-ins",
      summary: "Create a one-use sign-in link",
      forBound: true,
      scope: "tokens",
      body: CreateSignIn,
      answers: { 201: SignIn },
    },
    ({ caller, body, request }) => createSignIn(caller, body, new URL(request.url).origin),
  ),
  {
    method: "post",
    path: "/v1/sign-ins/redeem",
    summary: "Trade a sign-in code for its token",
    scope: "code",
    answers: { 200: NewToken },
    handle: async (context) => Response.json(await redeemSignIn(context)),
  },
];
