import type { Scope } from "../../protocol/api/access.ts";
import type { SandplaneError } from "../../protocol/errors.ts";
import type { Caller } from "../access/caller.ts";
import type { Credential } from "../access/credentials.ts";
import type { Deed } from "../audit/audited.ts";
import { excerpt } from "../audit/details.ts";
import { disclose } from "../db/database.ts";
import { enter, type HttpContext } from "../http/enter.ts";
import { discardBody } from "../http/parse.ts";
import { type ParamsOf, type RouteDescription, responseOf } from "../http/route.ts";

/** Another system's way to show a credential, to name a sandbox, and to be told of an error. */
export interface Door {
  name: string;
  credential(context: HttpContext): Credential | Promise<Credential>;
  sandboxId(context: HttpContext): string | undefined;
  refusal(error: SandplaneError, context: HttpContext): Response;
}

export interface DoorSpec
  extends Pick<RouteDescription, "method" | "path" | "forBound">,
    Pick<Deed, "action" | "kind"> {
  scope: Scope | "any";
  /** Of an answer that is not a response. 200 by default. */
  status?: number;
}

export interface DoorRoute extends Pick<RouteDescription, "method" | "path"> {
  door: string;
  handle(context: HttpContext): Promise<Response>;
}

export interface DoorInput<Path extends string = string> {
  caller: Caller;
  params: Record<ParamsOf<Path>, string>;
  /** The sandbox that the request names, or the empty string. */
  sandboxId: string;
  context: HttpContext;
}

/** A route of another system's API. Its `action` is that of the native route that does the same. */
export function doorRoute<const Spec extends DoorSpec>(
  door: Door,
  spec: Spec,
  handler: (input: DoorInput<Spec["path"]>) => Promise<unknown>,
): DoorRoute & DoorSpec {
  const { action, kind, scope, status = 200 } = spec;
  const handle = async (context: HttpContext): Promise<Response> => {
    try {
      const credential = await door.credential(context);
      const sandboxId = door.sandboxId(context) ?? "";
      const deed = { action, kind, sandboxId: excerpt(sandboxId) || null };
      const entrance = { credential, deed, scope, forBound: spec.forBound ?? sandboxId !== "" };
      const params = context.req.param() as DoorInput<Spec["path"]>["params"];
      return responseOf(
        await enter(context, entrance, (caller) => handler({ caller, params, sandboxId, context })),
        status,
      );
    } catch (cause) {
      // It fails if the client has gone, and then nobody reads the answer.
      await discardBody(context.req.raw).catch(() => {});
      return door.refusal(disclose(cause), context);
    }
  };
  return { ...spec, door: door.name, handle };
}
