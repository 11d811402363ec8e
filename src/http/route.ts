import type { Context } from "hono";
import { z } from "zod";
import type { Scope } from "../../protocol/api/access.ts";
import type { Caller } from "../access/caller.ts";
import { IN_SANDBOX } from "../audit/actions.ts";
import { audited } from "../audit/audited.ts";
import { Describer } from "../audit/describe.ts";
import type { Env } from "../env.ts";
import { requireScope, requireUnbound } from "../policy/policy.ts";
import { limitRate } from "../usage/budgets.ts";
import { parse, readJson } from "./parse.ts";

export type HttpContext = Context<{ Bindings: Env }>;

/** JSON by its schema, or anything else by its media type. Null is an empty answer. */
export type Content = z.ZodType | string | null;

export const BYTES = "application/octet-stream";
export const EVENTS = "text/event-stream";

export const KEYED = z.object({ "idempotency-key": z.string().min(1).max(255).optional() });

type ParamsOf<Path> = Path extends `${string}{${infer Name}}${infer Rest}` ? Name | ParamsOf<Rest> : never;

export interface RouteDescription {
  method: "get" | "post" | "put" | "patch" | "delete";
  path: string;
  summary: string;
  /** What an API token needs. A `runner` route checks a runner's own secret instead. */
  scope: Scope | "any" | "runner";
  /** Whether a token that is bound to a sandbox may use it. By default, only for what is under its own sandbox. */
  forBound?: boolean;
  query?: z.ZodObject;
  headers?: z.ZodObject;
  body?: z.ZodType | string;
  answers: Record<number, Content>;
}

export interface Route extends RouteDescription {
  handle(context: HttpContext): Promise<Response>;
}

interface Input<Spec extends RouteDescription> {
  caller: Caller;
  params: Record<ParamsOf<Spec["path"]>, string>;
  query: z.output<Spec["query"]>;
  headers: z.output<Spec["headers"]>;
  body: z.output<Spec["body"]>;
  request: Request;
}

const NO_QUERY = z.strictObject({});

function queryOf(context: HttpContext): unknown {
  const entries = Object.entries(context.req.queries());
  return Object.fromEntries(entries.map(([name, values = []]) => [name, values.length === 1 ? values[0] : values]));
}

/** One description serves the token check, the audit log, validation and OpenAPI, so that no route can lack any. */
export function route<const Spec extends RouteDescription & { scope: Scope | "any" }>(
  spec: Spec,
  handler: (input: Input<Spec>) => Promise<unknown>,
): Route {
  // Numeric keys are in rising order, and an upgrade makes its own answer.
  const status = Number(Object.keys(spec.answers).find((key) => key !== "101"));
  const describe = new Describer(spec);
  const serve = async (context: HttpContext, caller: Caller): Promise<unknown> => {
    const request = context.req.raw;
    const query = parse(spec.query ?? NO_QUERY, queryOf(context), "query");
    const headers = spec.headers && parse(spec.headers, context.req.header(), "headers");
    const body = typeof spec.body === "object" ? parse(spec.body, await readJson(request), "body") : undefined;
    caller.note?.(describe.input(query, body as Record<string, unknown> | undefined));
    const answer = await handler({ caller, request, params: context.req.param(), query, headers, body } as Input<Spec>);
    caller.note?.(await describe.answer(answer));
    return answer;
  };
  const handle = (context: HttpContext): Promise<Response> =>
    audited(context.env, context.req.raw, context.executionCtx, describe.path(context.req.param()), async (caller) => {
      limitRate(caller);
      if (spec.scope !== "any") requireScope(caller, spec.scope);
      if (!(spec.forBound ?? spec.path.startsWith(IN_SANDBOX))) requireUnbound(caller);
      // Whatever a request waits for, it ends with its token.
      const answer = await caller.lease.during(serve(context, caller));
      if (answer instanceof Response) return answer;
      return answer === undefined ? new Response(null, { status }) : Response.json(answer, { status });
    });
  return { ...spec, handle };
}
