// A run of code is an exec of a program that is built into the guest. So it has an exec's id, journal, spool and policy.
import type { CodeContext, CreateContext, Language, RunEvent } from "./api/code.ts";

/** Its argument is a context's id, its stdin a `RunInput`, and its stdout a `RunLine` on each line. */
export const RUN_CODE = "sandplane-run-code";

export interface RunInput {
  code: string;
  env: Record<string, string>;
}

/** Each language has a second default context, for clients whose files are in the user's home. */
export const homeContext = (language: Language): string => `${language}-home`;

export const REFUSALS = ["invalid", "not_found", "not_supported"] as const;

export type RunLine = RunEvent | { type: "refused"; code: (typeof REFUSALS)[number]; message: string };

/** None of these starts a process. A repeat of `changeId` has no further effect. */
export type ContextRequest =
  { action: "list" } | ({ action: "create" | "restart" | "delete"; id: string; changeId: string } & CreateContext);

export interface GuestCodeMethods {
  /** Gives the context that was made, or all for a list. */
  "code.contexts": { params: ContextRequest; result: CodeContext[] };
}

export interface RunnerCodeMethods {
  "code.contexts": { params: { sandboxId: string; request: ContextRequest }; result: CodeContext[] };
}
