import { z } from "zod";
import { pageOf } from "../../protocol/api/common.ts";
import { CreateSandbox, PatchSandbox, Sandbox, SandboxQuery } from "../../protocol/api/sandboxes.ts";
import { type Route, route } from "../http/route.ts";
import { deleteSandbox, patchSandbox, stopSandbox } from "./change.ts";
import { createSandbox } from "./create.ts";
import { findSandbox, listSandboxes } from "./lookup.ts";
import { viewSandbox } from "./view.ts";

export const sandboxRoutes: Route[] = [
  route(
    {
      method: "post",
      path: "/v1/sandboxes",
      summary: "Create a sandbox, or return the one with this name or key",
      scope: "sandboxes",
      headers: z.object({ "idempotency-key": z.string().min(1).max(255).optional() }),
      body: CreateSandbox,
      answers: { 200: Sandbox, 201: Sandbox, 202: Sandbox },
    },
    async ({ caller, body, headers }) => {
      const { sandbox, isNew } = await createSandbox(caller, body, headers["idempotency-key"]);
      return Response.json(viewSandbox(sandbox), { status: sandbox.state === "starting" ? 202 : isNew ? 201 : 200 });
    },
  ),
  route(
    {
      method: "get",
      path: "/v1/sandboxes",
      summary: "List sandboxes, newest first",
      scope: "read",
      query: SandboxQuery,
      answers: { 200: pageOf(Sandbox) },
    },
    ({ caller, query }) => listSandboxes(caller, query),
  ),
  route(
    { method: "get", path: "/v1/sandboxes/{id}", summary: "Get a sandbox", scope: "read", answers: { 200: Sandbox } },
    ({ caller, params }) => findSandbox(caller, params.id).then(viewSandbox),
  ),
  route(
    {
      method: "patch",
      path: "/v1/sandboxes/{id}",
      summary: "Change a sandbox",
      scope: "sandboxes",
      body: PatchSandbox,
      answers: { 200: Sandbox },
    },
    ({ caller, params, body }) => patchSandbox(caller, params.id, body).then(viewSandbox),
  ),
  route(
    {
      method: "post",
      path: "/v1/sandboxes/{id}/stop",
      summary: "End a sandbox's processes and keep its files",
      scope: "sandboxes",
      answers: { 200: Sandbox },
    },
    ({ caller, params }) => stopSandbox(caller, params.id).then(viewSandbox),
  ),
  route(
    {
      method: "delete",
      path: "/v1/sandboxes/{id}",
      summary: "Delete a sandbox and its files",
      scope: "sandboxes",
      answers: { 204: null },
    },
    ({ caller, params }) => deleteSandbox(caller, params.id),
  ),
];
