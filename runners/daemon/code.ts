import { CodeContext } from "../../protocol/api/code.ts";
import type { RunnerCodeMethods } from "../../protocol/code.ts";
import type { Handlers } from "../../protocol/peer.ts";
import type { Sandboxes } from "./sandboxes.ts";

export function codeMethods(sandboxes: Sandboxes): Handlers<RunnerCodeMethods> {
  return {
    "code.contexts": async ({ sandboxId, request }) => {
      await sandboxes.find(sandboxId)?.settled();
      const run = sandboxes.running(sandboxId);
      return CodeContext.array().parse((await run.use(run.peer.request("code.contexts", request))).result);
    },
  };
}
