import { z } from "zod";
import { LIMITS } from "../limits.ts";
import { Env, FilePath } from "./common.ts";
import { ExecId } from "./execs.ts";

export const Language = z.enum(["python", "javascript", "typescript", "bash"]);
export type Language = z.infer<typeof Language>;

export const ContextId = z.string().regex(/^[\w-]{1,64}$/, "must be the id of a context");

export const CreateContext = z
  .strictObject({ language: Language.describe("python by default."), cwd: FilePath })
  .partial()
  .meta({ id: "CreateContext" });
export type CreateContext = z.infer<typeof CreateContext>;

export const CodeContext = z
  .object({
    id: ContextId.describe("A language's default context has the language's name."),
    language: Language,
    cwd: z.string().max(LIMITS.pathBytes + 16),
  })
  .meta({ id: "CodeContext" });
export type CodeContext = z.infer<typeof CodeContext>;

export const CodeContexts = z.object({ items: z.array(CodeContext) });

export const CreateRun = z
  .strictObject({
    id: ExecId.describe("An id runs at most once in a sandbox: repeating it returns the same run."),
    language: Language.describe("Runs in this language's default context. python by default."),
    contextId: ContextId,
    env: Env.describe("For this run only."),
    timeoutMs: z.int().min(1).max(LIMITS.timeoutMs).describe("Then it is interrupted, which keeps the state."),
    wait: z.boolean().describe("With false, answers 202 once the run is accepted."),
  })
  .partial()
  .extend({ code: z.string().max(LIMITS.codeLength) })
  .refine(({ language, contextId }) => !language || !contextId, "give either language or contextId")
  .meta({ id: "CreateRun" });
export type CreateRun = z.infer<typeof CreateRun>;

export const CodeResult = z
  .object({
    main: z.boolean().describe("Whether it is the last expression's value, and not something displayed."),
    data: z
      .record(z.string(), z.unknown())
      .describe("By media type, as in Jupyter: text/plain, text/html, image/png in base64, application/json."),
  })
  .meta({ id: "CodeResult" });
export type CodeResult = z.infer<typeof CodeResult>;

export const CodeError = z
  .object({ name: z.string(), value: z.string(), traceback: z.string() })
  .meta({ id: "CodeError" });
export type CodeError = z.infer<typeof CodeError>;

export const RunEnd = z.object({
  status: z.enum(["ok", "error", "interrupted", "timed_out", "kernel_died", "out_of_memory"]),
  error: CodeError.nullable().describe("Null only if the status is ok."),
  executionCount: z.int().nullable().describe("Counts a kernel's runs, so 1 means fresh state. Null if it never ran."),
  truncated: z.boolean().describe("Whether output or results were left out."),
});
export type RunEnd = z.infer<typeof RunEnd>;

export const CodeRun = z
  .object({ id: z.string(), ...RunEnd.shape, stdout: z.string(), stderr: z.string(), results: z.array(CodeResult) })
  .meta({ id: "CodeRun" });
export type CodeRun = z.infer<typeof CodeRun>;

export const RunEvent = z.discriminatedUnion("type", [
  z.object({ type: z.literal("accepted") }),
  z.object({ type: z.enum(["stdout", "stderr"]), text: z.string() }),
  z.object({ type: z.literal("result"), ...CodeResult.shape }),
  z.object({ type: z.literal("end"), ...RunEnd.shape }),
]);
export type RunEvent = z.infer<typeof RunEvent>;
