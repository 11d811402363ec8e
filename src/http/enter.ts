import type { Context } from "hono";
import type { Scope } from "../../protocol/api/access.ts";
import { actorOf, type Caller } from "../access/caller.ts";
import type { Credential } from "../access/credentials.ts";
import { audited, type Deed } from "../audit/audited.ts";
import type { Env } from "../env.ts";
import { addToTrace } from "../log/log.ts";
import { requireScope, requireUnbound } from "../policy/policy.ts";
import { limitRate } from "../usage/budgets.ts";

export type HttpContext = Context<{ Bindings: Env }>;

export interface Entrance {
  credential: Credential;
  deed: Deed;
  scope: Scope | "any";
  /** Whether a token that is bound to a sandbox may come in. It still sees only that sandbox. */
  forBound: boolean;
}

/** The way in for every front door: the token, its rate, its scope and the audit log. */
export function enter<Result>(
  { env, req, executionCtx }: HttpContext,
  { credential, deed, scope, forBound }: Entrance,
  work: (caller: Caller) => Promise<Result>,
): Promise<Result> {
  return audited(env, req.raw, executionCtx, credential, deed, async (caller) => {
    addToTrace({ action: deed.action, tenantId: caller.tenantId, actor: actorOf(caller) });
    limitRate(caller);
    if (scope !== "any") requireScope(caller, scope);
    if (!forBound) requireUnbound(caller);
    // Whatever a request waits for, it ends with its token.
    return caller.lease.during(work(caller));
  });
}
