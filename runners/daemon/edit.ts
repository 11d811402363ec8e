import { z } from "zod";
import type { EditMethods } from "../../protocol/edit.ts";
import type { Handlers } from "../../protocol/peer.ts";
import type { Sandboxes } from "./sandboxes.ts";

const Edited = z.object({ replaced: z.int().min(1) });

export function editMethods(sandboxes: Sandboxes): Handlers<EditMethods<{ sandboxId: string }>> {
  return {
    "files.edit": async ({ sandboxId, ...edit }) => {
      await sandboxes.find(sandboxId)?.settled();
      const run = sandboxes.running(sandboxId);
      return Edited.parse((await run.use(run.peer.request("files.edit", edit))).result);
    },
  };
}
