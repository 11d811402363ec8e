import { z } from "zod";
import type { Scope } from "../../protocol/api/access.ts";
import type { Caller } from "../access/caller.ts";
import { apiToken } from "../access/credentials.ts";
import { bearerOf } from "../access/secrets.ts";
import { IN_SANDBOX } from "../audit/actions.ts";
import { Describer } from "../audit/describe.ts";
import { enter, type HttpContext } from "./enter.ts";
import { parse, readJson } from "./parse.ts";

/** JSON by its schema, or anything else by its media type. Null is an empty answer. */
export type Content = z.ZodType | string | null;

export const BYTES = "application/octet-stream";
export const EVENTS = "text/event-stream";

export const KEYED = z.object({ "idempotency-key": z.string().min(1).max(255).optional() });

export type ParamsOf<Path> = Path extends `${string}{${infer Name}}${infer Rest}` ? Name | ParamsOf<Rest> : never;

export interface RouteDescription {
  method: "get" | "post" | "put" | "patch" | "delete";
  path: string;
  summary: string;
  /** What an API token needs. A `runner` route checks a runner's own secret instead, and a `code` route a sign-in code. */
  scope: Scope | "any" | "runner" | "code";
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

/** A handler answers with a response, with JSON, or with nothing. */
export function responseOf(answer: unknown, status: number): Response {
  if (answer instanceof Response) return answer;
  return answer === undefined ? new Response(null, { status }) : Response.json(answer, { status });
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
  const { scope, forBound = spec.path.startsWith(IN_SANDBOX) } = spec;
  const handle = async (context: HttpContext): Promise<Response> => {
    const credential = apiToken(context.env, bearerOf(context.env, context.req.raw));
    const entrance = { credential, deed: describe.path(context.req.param()), scope, forBound };
    return responseOf(await enter(context, entrance, (caller) => serve(context, caller)), status);
  };
  return { ...spec, handle };
}
