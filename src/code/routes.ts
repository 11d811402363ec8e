import { z } from "zod";
import { CodeContext, CodeContexts, CodeRun, CreateContext, CreateRun } from "../../protocol/api/code.ts";
import { Count } from "../../protocol/api/common.ts";
import { ExecAccepted } from "../../protocol/api/execs.ts";
import { toBytes } from "../../protocol/bytes.ts";
import type { ExecRef } from "../../protocol/link.ts";
import { EVENTS, type Route, route } from "../http/route.ts";
import { keepEvents, serverEvent, streamResponse } from "../http/stream.ts";
import { changeContext, createContext, listContexts } from "./contexts.ts";
import { RunDecoder } from "./events.ts";
import { awaitRun, interruptRun, openRun, runCode, startRun } from "./runs.ts";

const RUNS = "/v1/sandboxes/{id}/runs";
const RUN = `${RUNS}/{runId}`;
const CONTEXTS = "/v1/sandboxes/{id}/contexts";
const CONTEXT = `${CONTEXTS}/{contextId}`;

const refOf = ({ id, runId }: Record<"id" | "runId", string>): ExecRef => ({ sandboxId: id, id: runId });

export const codeRoutes: Route[] = [
  route(
    {
      method: "post",
      path: RUNS,
      summary: "Run code in a context that keeps its state",
      scope: "exec",
      body: CreateRun,
      answers: { 200: CodeRun, 202: ExecAccepted },
    },
    async ({ caller, params, body }) =>
      body.wait === false
        ? Response.json(await startRun(caller, params.id, body), { status: 202 })
        : runCode(caller, params.id, body),
  ),
  route(
    { method: "get", path: RUN, summary: "Wait for a run's result", scope: "read", answers: { 200: CodeRun } },
    ({ caller, params }) => awaitRun(caller, refOf(params)),
  ),
  route(
    {
      method: "get",
      path: `${RUN}/events`,
      summary: "Follow a run's output, results and end as server-sent events",
      scope: "read",
      headers: z.object({ "last-event-id": Count.optional() }),
      answers: { 200: EVENTS },
    },
    async ({ caller, params, headers: { "last-event-id": from } }) => {
      const reader = await openRun(caller, refOf(params), from);
      return streamResponse(caller, { "content-type": EVENTS }, reader, (write) => {
        const decoder = new RunDecoder(
          (event, offset) => write(toBytes(`id: ${offset}\n${serverEvent(event.type, event)}`)),
          from,
        );
        return keepEvents(write, reader, () => decoder.readAll(reader));
      });
    },
  ),
  route(
    {
      method: "post",
      path: `${RUN}/interrupt`,
      summary: "Interrupt a run, and keep its context's state",
      scope: "exec",
      answers: { 204: null },
    },
    ({ caller, params }) => interruptRun(caller, refOf(params)),
  ),
  route(
    {
      method: "post",
      path: CONTEXTS,
      summary: "Create a context for code",
      scope: "exec",
      body: CreateContext,
      answers: { 201: CodeContext },
    },
    ({ caller, params, body }) => createContext(caller, params.id, body),
  ),
  route(
    { method: "get", path: CONTEXTS, summary: "List the contexts", scope: "read", answers: { 200: CodeContexts } },
    async ({ caller, params }) => ({ items: await listContexts(caller, params.id) }),
  ),
  route(
    {
      method: "post",
      path: `${CONTEXT}/restart`,
      summary: "End a context's kernel, so that its next run starts afresh",
      scope: "exec",
      answers: { 204: null },
    },
    ({ caller, params }) => changeContext(caller, params.id, params.contextId, "restart"),
  ),
  route(
    { method: "delete", path: CONTEXT, summary: "Delete a context", scope: "exec", answers: { 204: null } },
    ({ caller, params }) => changeContext(caller, params.id, params.contextId, "delete"),
  ),
];
