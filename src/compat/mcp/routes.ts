import type { SandplaneError } from "../../../protocol/errors.ts";
import { authenticate } from "../../access/caller.ts";
import { apiToken } from "../../access/credentials.ts";
import { bearerOf } from "../../access/secrets.ts";
import type { HttpContext } from "../../http/enter.ts";
import { readJson } from "../../http/parse.ts";
import { refusalHeaders } from "../../http/retry.ts";
import { type Door, type DoorRoute, doorRoute } from "../door.ts";

const SERVER_ERROR = -32000;

function rpcError(status: number, message: string, headers: HeadersInit, data?: SandplaneError): Response {
  return Response.json({ jsonrpc: "2.0", id: null, error: { code: SERVER_ERROR, message, data } }, { status, headers });
}

const DOOR = {
  name: "mcp",
  credential: ({ env, req }) => apiToken(env, bearerOf(env, req.raw)),
  sandboxId: () => undefined,
  refusal: (error) => rpcError(error.status, error.message, refusalHeaders(error), error),
} satisfies Door;

/** All but a tool call, which has the scope and the action of its tool. */
const ASKING = { path: "/mcp", scope: "any", forBound: true, action: "mcp.request", kind: "look" } as const;
const POST = { ...ASKING, method: "post" } as const;

/** The token is checked before the body is read. A tool call comes in by itself, so that it is counted only once. */
async function admit(context: HttpContext): Promise<{ counted: boolean; answer(): Promise<Response> }> {
  const credential = DOOR.credential(context);
  const caller = await authenticate(context.env, context.req.raw, context.executionCtx, credential);
  const body = await readJson(context.req.raw);
  // The SDK builds hundreds of schemas as it loads, and no other request should wait for that.
  const { callsTool, serve } = await import("./server.ts");
  return { counted: callsTool(body), answer: () => serve({ context, credential, caller }, body) };
}

async function post(context: HttpContext): Promise<Response> {
  const { counted, answer } = await admit(context).catch((error) => ({
    counted: false,
    answer: () => Promise.reject(error),
  }));
  return counted ? answer() : doorRoute(DOOR, POST, answer).handle(context);
}

export const mcpRoutes: DoorRoute[] = [
  { ...POST, door: DOOR.name, handle: post },
  ...(["get", "delete"] as const).map((method) =>
    doorRoute(DOOR, { ...ASKING, method }, async () =>
      rpcError(405, "this server keeps no sessions, so send each message with POST", { allow: "POST" }),
    ),
  ),
];
