import { pageOf } from "../../protocol/api/common.ts";
import { CreateSandbox, ForkSandbox, PatchSandbox, Sandbox, SandboxQuery } from "../../protocol/api/sandboxes.ts";
import { Seed } from "../../protocol/api/sources.ts";
import { KEYED, type Route, route } from "../http/route.ts";
import { deleteSandbox, patchSandbox, resumeSandbox, stopSandbox } from "./change.ts";
import { type Created, createSandbox, forkSandbox } from "./create.ts";
import { findSandbox, listSandboxes } from "./lookup.ts";
import { seedSandbox } from "./seed.ts";
import { viewSandbox } from "./view.ts";

const CREATING = {
  method: "post",
  scope: "sandboxes",
  headers: KEYED,
  answers: { 200: Sandbox, 201: Sandbox, 202: Sandbox },
} as const;
const CHANGING = { method: "post", scope: "sandboxes", answers: { 200: Sandbox } } as const;

function answerCreate({ sandbox, isNew }: Created): Response {
  return Response.json(viewSandbox(sandbox), { status: sandbox.state === "starting" ? 202 : isNew ? 201 : 200 });
}

export const sandboxRoutes: Route[] = [
  route(
    {
      ...CREATING,
      path: "/v1/sandboxes",
      summary: "Create a sandbox, or return the one with this name or key",
      body: CreateSandbox,
    },
    ({ caller, body, headers }) => createSandbox(caller, body, headers["idempotency-key"]).then(answerCreate),
  ),
  route(
    {
      ...CREATING,
      path: "/v1/sandboxes/{id}/fork",
      summary: "Create a sandbox with a copy of this one's files",
      body: ForkSandbox,
    },
    ({ caller, params, body, headers }) =>
      forkSandbox(caller, params.id, body, headers["idempotency-key"]).then(answerCreate),
  ),
  route(
    {
      method: "get",
      path: "/v1/sandboxes",
      summary: "List sandboxes, newest first",
      scope: "read",
      forBound: true,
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
    { ...CHANGING, path: "/v1/sandboxes/{id}/stop", summary: "End a sandbox's processes and keep its files" },
    ({ caller, params }) => stopSandbox(caller, params.id, false).then(viewSandbox),
  ),
  route(
    { ...CHANGING, path: "/v1/sandboxes/{id}/pause", summary: "Freeze a sandbox's processes" },
    ({ caller, params }) => stopSandbox(caller, params.id, true).then(viewSandbox),
  ),
  route(
    { ...CHANGING, path: "/v1/sandboxes/{id}/resume", summary: "Continue a paused sandbox, or start a stopped one" },
    ({ caller, params }) => resumeSandbox(caller, params.id).then(viewSandbox),
  ),
  route(
    {
      method: "post",
      path: "/v1/sandboxes/{id}/seed",
      summary: "Fill a folder from git or a tarball",
      scope: "write",
      headers: KEYED,
      body: Seed,
      answers: { 204: null },
    },
    ({ caller, params, body, headers }) => seedSandbox(caller, params.id, body, headers["idempotency-key"]),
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
