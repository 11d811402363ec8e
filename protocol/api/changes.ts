import { z } from "zod";
import { Flag } from "./common.ts";

/** It says what to read again. `state` is the new one: for an exec, `running` or `ended`. */
export type Change =
  | { kind: "sandbox" | "exec"; id: string; sandboxId: string; state: string }
  | { kind: "approval"; id: string; sandboxId: string | null; state: string }
  | { kind: "runner"; id: string; sandboxId: null; state: string };

export const ChangesQuery = z.strictObject({
  follow: Flag.optional().describe("With false, it ends after what has happened so far."),
});

export const ChangesHeaders = z.object({
  "last-event-id": z
    .string()
    .regex(/^\d{1,16}$/, "must be the id of an earlier event")
    .optional(),
});
