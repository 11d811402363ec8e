import { z } from "zod";
import { PageQuery, pageOf } from "../../protocol/api/common.ts";
import {
  AttachQuery,
  CreateExec,
  EventId,
  EventsQuery,
  Exec,
  ExecAccepted,
  ExecQuery,
  ExecSummary,
  KillExec,
  OutputQuery,
  StdinQuery,
  TerminalSize,
} from "../../protocol/api/execs.ts";
import type { ExecRef } from "../../protocol/link.ts";
import { readBytes } from "../http/parse.ts";
import { BYTES, EVENTS, type Route, route } from "../http/route.ts";
import { streamResponse } from "../http/stream.ts";
import { withTokenProtocol } from "./attach/handshake.ts";
import { attach } from "./attach/session.ts";
import { offsetsOf, writeEvents } from "./events.ts";
import { getExec, killExec, resizeExec, startExec, writeStdin } from "./execs.ts";
import { listExecs } from "./history.ts";
import { OutputReader } from "./reader.ts";

const EXECS = "/v1/sandboxes/{id}/execs";
const EXEC = `${EXECS}/{execId}`;

const refOf = ({ id, execId }: Record<"id" | "execId", string>): ExecRef => ({ sandboxId: id, id: execId });

export const execRoutes: Route[] = [
  route(
    {
      method: "post",
      path: EXECS,
      summary: "Run a command",
      scope: "exec",
      body: CreateExec,
      answers: { 200: Exec, 202: ExecAccepted },
    },
    async ({ caller, params, body }) =>
      Response.json(await startExec(caller, params.id, body), { status: body.wait === false ? 202 : 200 }),
  ),
  route(
    {
      method: "get",
      path: EXECS,
      summary: "List a sandbox's execs, newest first",
      scope: "read",
      query: PageQuery,
      answers: { 200: pageOf(ExecSummary) },
    },
    ({ caller, params, query }) => listExecs(caller, params.id, query),
  ),
  route(
    {
      method: "get",
      path: EXEC,
      summary: "Get an exec's result",
      scope: "read",
      query: ExecQuery,
      answers: { 200: Exec },
    },
    ({ caller, params, query }) => getExec(caller, refOf(params), query),
  ),
  ...(["stdout", "stderr"] as const).map((stream) =>
    route(
      {
        method: "get",
        path: `${EXEC}/${stream}`,
        summary: `Read the exact bytes of ${stream}`,
        scope: "read",
        query: OutputQuery,
        answers: { 200: BYTES },
      },
      async ({ caller, params, query: { offset = 0, follow = false } }) => {
        const reader = await OutputReader.open(caller, refOf(params), { [stream]: offset }, follow);
        return streamResponse(caller, { "content-type": BYTES }, reader, (write) =>
          reader.copyTo((_, bytes) => write(bytes)),
        );
      },
    ),
  ),
  route(
    {
      method: "get",
      path: `${EXEC}/events`,
      summary: "Follow the output and the end as server-sent events",
      scope: "read",
      query: EventsQuery,
      headers: z.object({ "last-event-id": EventId.optional() }),
      answers: { 200: EVENTS },
    },
    async ({ caller, params, query: { encoding = "utf8" }, headers }) => {
      const from = offsetsOf(headers["last-event-id"]);
      const reader = await OutputReader.open(caller, refOf(params), from, true);
      return streamResponse(caller, { "content-type": EVENTS }, reader, (write) =>
        writeEvents(reader, from, encoding, write),
      );
    },
  ),
  route(
    {
      method: "post",
      path: `${EXEC}/stdin`,
      summary: "Write to an exec's stdin",
      scope: "exec",
      query: StdinQuery,
      body: BYTES,
      answers: { 204: null },
    },
    async ({ caller, params, query, request }) => writeStdin(caller, refOf(params), await readBytes(request), query),
  ),
  route(
    {
      method: "post",
      path: `${EXEC}/kill`,
      summary: "Signal an exec's whole process tree",
      scope: "exec",
      body: KillExec,
      answers: { 204: null },
    },
    ({ caller, params, body }) => killExec(caller, refOf(params), body.signal),
  ),
  route(
    {
      method: "post",
      path: `${EXEC}/resize`,
      summary: "Resize an exec's terminal",
      scope: "exec",
      body: TerminalSize,
      answers: { 204: null },
    },
    ({ caller, params, body }) => resizeExec(caller, refOf(params), body),
  ),
  withTokenProtocol(
    route(
      {
        method: "get",
        path: `${EXEC}/attach`,
        summary: "Open a WebSocket for stdin, output, resizes, signals and the end",
        scope: "exec",
        query: AttachQuery,
        answers: { 101: null },
      },
      ({ caller, params, query, request }) => attach(caller, refOf(params), query, request),
    ),
  ),
];
