import { asSandplaneError, hasCode, type SandplaneError } from "../../protocol/errors.ts";
import { actorOf, authenticate, type Caller } from "../access/caller.ts";
import type { Credential } from "../access/credentials.ts";
import { Cache } from "../cache.ts";
import { database, disclose } from "../db/database.ts";
import { tokens } from "../db/schema.ts";
import type { Env } from "../env.ts";
import { hasScope } from "../policy/policy.ts";
import { add, remove, revise } from "./buffer.ts";
import { type Facts, newEntry } from "./entry.ts";
import { AUDIT } from "./limits.ts";
import { addRefusal } from "./refusals.ts";
import { type Background, writeSoon } from "./writer.ts";

export interface Deed extends Facts {
  action: string;
  /** A `look` is recorded only if it is refused. A `read` is of a sandbox's contents, or the like. */
  kind: "change" | "read" | "look";
  /** Its target is a tenant, a token or a runner, so an admin can do it to another tenant. */
  crossesTenants?: boolean;
}

const deadTokens = new Cache<{ id: string; tenantId: string }>();

/** Only a token that was once good is recorded, so that a stranger can add nothing to the log. */
async function recordDeadToken(env: Env, { key, resolve }: Credential, deed: Deed): Promise<void> {
  const at = Date.now();
  let token = deadTokens.get(key);
  if (!token) {
    const { token: which } = await resolve();
    if (which === "admin") return;
    token = await database(env).select({ id: tokens.id, tenantId: tokens.tenantId }).from(tokens).where(which).get();
  }
  if (!token) return;
  deadTokens.set(key, token, at + AUDIT.repeatMs);
  const { id: actor, tenantId } = token;
  addRefusal(newEntry({ ...deed, at, tenantId, actor, outcome: "refused", code: "unauthorized" }));
}

/** A 401 is none here: that token lapsed while its request was under way, and may have had its effect. */
function isRefusal({ status }: SandplaneError, { kind }: Deed): boolean {
  return status === 403 || status === 429 || (status === 404 && kind === "change");
}

/**
 * Checks the credential, does `work` as its caller, and records the outcome.
 * The entry is there from the start, so that long work is on record while it lasts. Nothing here waits for the log.
 */
export async function audited<Result>(
  env: Env,
  request: Request,
  background: Background,
  credential: Credential,
  deed: Deed,
  work: (caller: Caller) => Promise<Result>,
): Promise<Result> {
  const caller = await authenticate(env, request, background, credential).catch((error) => {
    // Asking after an unknown token too would double what a stranger can make D1 do.
    if (hasCode(error, "unauthorized") && /revoked|expired/.test(error.message))
      background.waitUntil(recordDeadToken(env, credential, deed).then(() => writeSoon(env, background), disclose));
    throw error;
  });
  const toOwner = deed.crossesTenants && hasScope(caller, "admin");
  const entry = newEntry({ ...deed, tenantId: caller.tenantId, actor: actorOf(caller), outcome: "started", toOwner });
  const kept = deed.kind !== "look" && add(entry);
  const update = (): void => {
    if (kept) revise(entry);
    writeSoon(env, background);
  };
  caller.note = (facts) => {
    if (entry.outcome !== "started") return;
    Object.assign(entry, facts);
    update();
  };
  writeSoon(env, background);
  try {
    const result = await work(caller);
    entry.outcome = "ok";
    update();
    return result;
  } catch (cause) {
    const error = asSandplaneError(cause);
    entry.outcome = isRefusal(error, deed) ? "refused" : "failed";
    entry.code = error.code;
    entry.approvalId ??= error.details.approvalId ?? null;
    entry.sandboxId ??= error.details.sandboxId ?? null;
    if (entry.outcome === "refused" && !entry.sent && (kept || deed.kind === "look")) {
      remove(entry);
      // What it would have made does not exist, and that id would make each repeat differ.
      addRefusal({ ...entry, target: deed.target ?? null });
      writeSoon(env, background);
    } else update();
    throw cause;
  }
}
