import { Name } from "../../../protocol/api/common.ts";
import { hasCode } from "../../../protocol/errors.ts";
import type { Caller } from "../../access/caller.ts";
import type { Credential } from "../../access/credentials.ts";
import { sha256 } from "../../access/secrets.ts";
import { audited } from "../../audit/audited.ts";
import { detailsOf } from "../../audit/details.ts";
import { Cache } from "../../cache.ts";
import type { HttpContext } from "../../http/enter.ts";
import { requireScope } from "../../policy/policy.ts";
import { createSandbox } from "../../sandboxes/create.ts";
import { listSandboxes, rememberedAddress } from "../../sandboxes/lookup.ts";
import { isAway } from "../e2b/api/away.ts";

export interface Session {
  name: string;
  caller: Caller;
  credential: Credential;
  context: HttpContext;
}

/** Sandbox ids by tenant and session. One is used only while its address is remembered too. */
const known = new Cache<string>();

/** A session that is no valid name is known by its hash, behind as much of it as helps a reader. */
async function sandboxName(session: string): Promise<string> {
  if (Name.safeParse(session).success) return session;
  return `${session.slice(0, 48).replaceAll(/[^\w.-]/g, "_")}-${await sha256(session)}`;
}

/** It has an entry and a scope of its own, as any create has. Creates of one name that race all get one sandbox. */
function create({ credential, context: { env, req, executionCtx } }: Session, name: string): Promise<string> {
  const deed = { action: "sandbox.create", kind: "change", details: detailsOf({ name }) } as const;
  return audited(env, req.raw, executionCtx, credential, deed, async (caller) => {
    requireScope(caller, "sandboxes");
    const { sandbox } = await createSandbox(caller, { name });
    caller.note?.({ sandboxId: sandbox.id });
    return sandbox.id;
  });
}

async function findOrCreate(session: Session): Promise<string> {
  const name = await sandboxName(session.name);
  const { items } = await listSandboxes(session.caller, { name });
  return items.find(({ state }) => state !== "failed")?.id ?? create(session, name);
}

/** Does `work` in a session's sandbox, which is made if there is none. A warm call asks nothing of D1. */
export async function inSession<T>(session: Session, work: (sandboxId: string) => Promise<T>): Promise<T> {
  const { caller } = session;
  const key = `${caller.tenantId} ${await sandboxName(session.name)}`;
  const workIn = (sandboxId: string): Promise<T> => {
    caller.note?.({ sandboxId });
    return work(sandboxId);
  };
  const remembered = known.get(key);
  try {
    if (remembered && rememberedAddress(caller, remembered)) return await workIn(remembered);
  } catch (error) {
    // It has expired, or another isolate has deleted it.
    if (!isAway(error) || hasCode(error, "sandbox_paused")) throw error;
  }
  const id = await findOrCreate(session);
  known.set(key, id, Infinity);
  return workIn(id);
}
