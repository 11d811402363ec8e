import { z } from "zod";
import type { ErrorBody } from "../errors.ts";
import { LIMITS } from "../limits.ts";
import { SIGNALS } from "../signals.ts";
import { Argument, Count, Env, Flag, Time } from "./common.ts";
import { Isolation } from "./sandboxes.ts";

export const ExecId = z
  .string()
  .regex(/^\w[\w.:-]{0,127}$/, "must be 1 to 128 letters, digits or . _ : - and not start with . : or -");

export const Encoding = z.enum(["utf8", "utf-8", "base64"]);
export type Encoding = z.infer<typeof Encoding>;

export type StreamName = "stdout" | "stderr";

const Cells = z.int().min(1).max(65_535);
export const TerminalSize = z.strictObject({ cols: Cells, rows: Cells }).meta({ id: "TerminalSize" });
export type TerminalSize = z.infer<typeof TerminalSize>;

export const CreateExec = z
  .strictObject({
    id: ExecId.describe("An id runs at most once in a sandbox: repeating it returns the same exec."),
    command: Argument.min(1).describe("Run by bash, else sh."),
    argv: z.array(Argument).min(1),
    tool: z.string().max(63).describe("One of the profile's tools, instead of command or argv."),
    params: z.record(z.string().max(63), z.union([Argument, z.number()])).describe("The tool's parameters."),
    cwd: Argument.max(4095).describe("A relative path is under /workspace."),
    env: Env,
    user: z.enum(["user", "root"]).describe("root needs a profile that allows it."),
    stdin: z.string(),
    openStdin: z.boolean().describe("Keeps stdin open for the stdin route and attach. The default with pty."),
    pty: z
      .union([z.boolean(), TerminalSize], "must be true, false, or {cols, rows} of 1 to 65535 each")
      .describe("Runs it on a terminal, 80 by 24 by default. All output is then on stdout."),
    timeoutMs: z.int().min(1).max(LIMITS.timeoutMs),
    encoding: Encoding.describe("How stdin, stdout and stderr are written in JSON."),
    wait: z.boolean().describe("With false, answers 202 once the exec is accepted."),
  })
  .partial()
  .refine(
    ({ command, argv, tool }) => [command, argv, tool].filter((each) => each !== undefined).length === 1,
    "give either command or argv, or else a tool",
  )
  .refine(({ tool, params }) => tool !== undefined || !params, { path: ["params"], error: "needs a tool" })
  .meta({ id: "CreateExec" });
export type CreateExec = z.infer<typeof CreateExec>;

const Why = z.string().max(1000);

export const ExecEnd = z
  .discriminatedUnion("reason", [
    z.object({ reason: z.literal("exited"), exitCode: z.int().min(0).max(255) }),
    z.object({ reason: z.literal("signaled"), signal: z.string().regex(/^SIG[A-Z0-9]{1,10}$/) }),
    z.object({ reason: z.enum(["timed_out", "killed", "out_of_memory"]) }),
    z.object({ reason: z.enum(["spawn_failed", "lost"]), message: Why }),
  ])
  .meta({ id: "ExecEnd" });
export type ExecEnd = z.infer<typeof ExecEnd>;

export const ExecSummary = z
  .object({
    id: z.string(),
    sandboxId: z.string(),
    command: z.string().describe("The start of the command, or of argv as a shell would write it."),
    isolation: Isolation,
    fallbackReason: z.string().optional().describe("Why its runner fell back to the host backend, if it did."),
    end: ExecEnd.nullable().describe("Null while it runs."),
    startedAt: Time,
    durationMs: z.number().nullable(),
    stdoutBytes: z.int(),
    stderrBytes: z.int(),
  })
  .meta({ id: "ExecSummary" });
export type ExecSummary = z.infer<typeof ExecSummary>;

const Gap = z.object({ offset: z.int(), bytes: z.int() });
export type Gap = z.infer<typeof Gap>;

export const Exec = ExecSummary.extend({
  stdout: z.string(),
  stderr: z.string(),
  truncated: z.boolean(),
  omitted: z
    .object({ stdout: Gap.optional(), stderr: Gap.optional() })
    .optional()
    .describe("The byte range that each truncated stream lacks."),
}).meta({ id: "Exec" });
export type Exec = z.infer<typeof Exec>;

export const ExecAccepted = z.object({ id: z.string() });

export const ExecQuery = z.strictObject({ wait: Flag.optional(), encoding: Encoding.optional() });
export const OutputQuery = z.strictObject({ offset: Count.optional(), follow: Flag.optional() });
export const EventsQuery = z.strictObject({ encoding: Encoding.optional() });
export const StdinQuery = z.strictObject({ offset: Count.optional(), close: Flag.optional() });
export const AttachQuery = z
  .strictObject({
    stdout: Count.describe("The offset to read from."),
    stderr: Count.describe("The offset to read from."),
    writer: ExecId.describe("Names this client's input across its sockets."),
    stdin: Count.describe("How much of this writer's input was acknowledged."),
  })
  .partial();
export type AttachQuery = z.infer<typeof AttachQuery>;

/** An event's id, and so `Last-Event-ID`: the stdout and stderr offsets just past it. */
export const EventId = z.string().regex(/^\d{1,15}:\d{1,15}$/, "must be STDOUT_OFFSET:STDERR_OFFSET");

/** The JSON `data` of each server-sent event, by event name. `end` and `error` close the stream. */
export interface ExecEvents {
  stdout: { offset: number; data: string };
  stderr: { offset: number; data: string };
  end: ExecSummary;
  error: { error: ErrorBody };
}

export type { SignalName } from "../signals.ts";

export const KillExec = z
  .strictObject({ signal: z.enum(SIGNALS).optional().describe("Sent to the whole tree. SIGKILL by default.") })
  .meta({ id: "KillExec" });

const RequestId = z.int().min(0);

/** The text messages of an attached client. */
export const ClientMessage = z.discriminatedUnion("type", [
  z.strictObject({ type: z.literal("ack"), bytes: z.int().min(0) }),
  z.strictObject({ type: z.literal("eof") }),
  z.strictObject({ type: z.literal("resize"), id: RequestId, ...TerminalSize.shape }),
  z.strictObject({ type: z.literal("signal"), id: RequestId, signal: z.enum(SIGNALS) }),
]);
export type ClientMessage = z.infer<typeof ClientMessage>;
export type ClientRequest = Extract<ClientMessage, { id: number }>;
