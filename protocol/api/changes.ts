import { z } from "zod";

/** It says what to read again. `state` is the new one: for an exec, `running` or `ended`. */
export type Change =
  | { kind: "sandbox" | "exec"; id: string; sandboxId: string; state: string }
  | { kind: "approval"; id: string; sandboxId: string | null; state: string }
  | { kind: "runner"; id: string; sandboxId: null; state: string };

export const ChangesHeaders = z.object({
  "last-event-id": z
    .string()
    .regex(/^\d{1,16}$/, "must be the id of an earlier event")
    .optional(),
});
