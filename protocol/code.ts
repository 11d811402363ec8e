// A run of code is an exec of a program that is built into the guest. So it has an exec's id, journal, spool and policy.
import { z } from "zod";
import { type CodeContext, type CreateContext, RunEvent } from "./api/code.ts";

/** Its argument is a context's id, its stdin a `RunInput`, and its stdout a `RunLine` on each line. */
export const RUN_CODE = "sandplane-run-code";

export const RunInput = z.object({ code: z.string(), env: z.record(z.string(), z.string()).default({}) });
export type RunInput = z.infer<typeof RunInput>;

export const RunLine = z.union([
  RunEvent,
  z.object({
    type: z.literal("refused"),
    code: z.enum(["invalid", "not_found", "not_supported"]),
    message: z.string().max(4000),
  }),
]);
export type RunLine = z.infer<typeof RunLine>;

/** None of these starts a process. A repeat of `changeId` has no further effect. */
export type ContextRequest =
  | { action: "list" }
  | ({ action: "create"; id: string } & CreateContext)
  | { action: "restart" | "delete"; id: string; changeId: string };

export interface GuestCodeMethods {
  /** Gives the context that was made, or all for a list. */
  "code.contexts": { params: ContextRequest; result: CodeContext[] };
}

export interface RunnerCodeMethods {
  "code.contexts": { params: { sandboxId: string; request: ContextRequest }; result: CodeContext[] };
}
