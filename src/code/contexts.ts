import { CodeContext, ContextId, type CreateContext } from "../../protocol/api/code.ts";
import type { ContextRequest } from "../../protocol/code.ts";
import { SandplaneError } from "../../protocol/errors.ts";
import { newId } from "../../protocol/ids.ts";
import type { Caller } from "../access/caller.ts";
import { parse } from "../http/parse.ts";
import { inSandbox } from "../sandboxes/start.ts";

/** No request about contexts runs anything, so none needs approval. */
function ask(caller: Caller, sandboxId: string, request: ContextRequest): Promise<CodeContext[]> {
  return inSandbox(caller, sandboxId, async (runner) =>
    CodeContext.array().parse((await runner.request("code.contexts", { sandboxId, request })).result),
  );
}

export function listContexts(caller: Caller, sandboxId: string): Promise<CodeContext[]> {
  return ask(caller, sandboxId, { action: "list" });
}

export async function createContext(caller: Caller, sandboxId: string, asked: CreateContext): Promise<CodeContext> {
  const id = crypto.randomUUID();
  const [context] = await ask(caller, sandboxId, { ...asked, action: "create", id, changeId: id });
  if (!context) throw new SandplaneError("internal", "the runner made no context");
  return context;
}

/** Both end the context's kernel, with all that it started. */
export async function changeContext(
  caller: Caller,
  sandboxId: string,
  id: string,
  action: "restart" | "delete",
): Promise<void> {
  await ask(caller, sandboxId, { action, id: parse(ContextId, id, "contextId"), changeId: newId("rq") });
}
