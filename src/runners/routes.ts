import { PageQuery, pageOf } from "../../protocol/api/common.ts";
import { CreateRunner, JoinedRunner, JoinRunner, NewRunner, Runner } from "../../protocol/api/runners.ts";
import { bearerOf } from "../access/secrets.ts";
import { parse, readJson } from "../http/parse.ts";
import { type Route, route } from "../http/route.ts";
import { revokeRunner, rotateRunner } from "./credentials.ts";
import { connect, join } from "./enrolment.ts";
import { createRunner, getRunner, listRunners, removeRunner, setDraining } from "./runners.ts";

export const runnerRoutes: Route[] = [
  {
    method: "post",
    path: "/v1/runners/join",
    summary: "Trade a join token for a credential",
    scope: "runner",
    body: JoinRunner,
    answers: { 200: JoinedRunner },
    handle: async ({ env, req, executionCtx }) => {
      const token = bearerOf(env, req.raw);
      return Response.json(await join(env, executionCtx, token, parse(JoinRunner, await readJson(req.raw), "body")));
    },
  },
  {
    method: "get",
    path: "/v1/runners/connect",
    summary: "Open a runner's WebSocket",
    scope: "runner",
    answers: { 101: null },
    handle: ({ env, req }) => connect(env, req.raw),
  },
  route(
    {
      method: "post",
      path: "/v1/runners",
      summary: "Add a runner",
      scope: "manage",
      body: CreateRunner,
      answers: { 201: NewRunner },
    },
    ({ caller, body }) => createRunner(caller, body),
  ),
  route(
    {
      method: "get",
      path: "/v1/runners",
      summary: "List runners",
      scope: "read",
      query: PageQuery,
      answers: { 200: pageOf(Runner) },
    },
    ({ caller, query }) => listRunners(caller, query),
  ),
  route(
    { method: "get", path: "/v1/runners/{id}", summary: "Get a runner", scope: "read", answers: { 200: Runner } },
    ({ caller, params }) => getRunner(caller, params.id),
  ),
  route(
    { method: "delete", path: "/v1/runners/{id}", summary: "Remove a runner", scope: "manage", answers: { 204: null } },
    ({ caller, params }) => removeRunner(caller, params.id),
  ),
  route(
    {
      method: "post",
      path: "/v1/runners/{id}/drain",
      summary: "Place no new sandboxes on a runner",
      scope: "manage",
      answers: { 200: Runner },
    },
    ({ caller, params }) => setDraining(caller, params.id, true),
  ),
  route(
    {
      method: "post",
      path: "/v1/runners/{id}/undrain",
      summary: "Place sandboxes on a runner again",
      scope: "manage",
      answers: { 200: Runner },
    },
    ({ caller, params }) => setDraining(caller, params.id, false),
  ),
  route(
    {
      method: "post",
      path: "/v1/runners/{id}/rotate",
      summary: "Rotate a runner's credential",
      scope: "manage",
      answers: { 200: Runner },
    },
    ({ caller, params }) => rotateRunner(caller, params.id),
  ),
  route(
    {
      method: "post",
      path: "/v1/runners/{id}/revoke",
      summary: "Revoke a runner's credential, and get a new join token",
      scope: "manage",
      answers: { 200: NewRunner },
    },
    ({ caller, params }) => revokeRunner(caller, params.id),
  ),
];
