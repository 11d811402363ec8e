import { z } from "zod";
import { Quota } from "./api/access.ts";
import { ExecEnd, ExecId, type SignalName, type StreamName } from "./api/execs.ts";
import { Enforcement, Isolation, type SandboxLimits } from "./api/sandboxes.ts";
import { LIMITS } from "./limits.ts";

/** The version of the link between a runner and its hub. It changes when either side could misread the other. */
export const PROTOCOL_VERSION = 1;

/** Text messages, because only those are answered without waking a hub. */
export const PING = "ping";
export const PONG = "pong";

/** The close code that tells a runner that it has been removed. */
export const CLOSE_REMOVED = 4001;

export const REPORT_BATCH = 100;

const Id = z.string().regex(/^[a-z0-9]{1,40}$/);
const Size = z.int().min(0);

/** Each start of a sandbox has the next generation, so news of an earlier run cannot undo a later one. */
export const SandboxReport = z.object({
  id: Id,
  generation: Size,
  state: z.enum(["running", "stopped", "deleted"]),
  reason: z.string().max(200).optional(),
});
export type SandboxReport = z.infer<typeof SandboxReport>;

export const ExecReport = z.object({
  sandboxId: Id,
  id: ExecId,
  command: z.string().max(LIMITS.historyCommandLength),
  startedAt: Size.max(8e15),
  durationMs: z.number().min(0).nullable(),
  end: ExecEnd.nullable(),
  stdoutBytes: Size,
  stderrBytes: Size,
});
export type ExecReport = z.infer<typeof ExecReport>;

export const Hello = z.object({
  isolation: Isolation,
  enforcement: Enforcement,
  capacity: Quota,
  sandboxes: z.array(SandboxReport).max(LIMITS.runnerSandboxes * 2),
});
export type Hello = z.infer<typeof Hello>;

export const Reports = z.object({
  sandboxes: z.array(SandboxReport).max(REPORT_BATCH),
  execs: z.array(ExecReport).max(REPORT_BATCH),
});
export type Reports = z.infer<typeof Reports>;

/** What a runner must do to agree with the record. A sandbox that is `unknown` is stopped, and its files are kept. */
export interface Correction {
  id: string;
  generation: number;
  action: "delete" | "stop" | "unknown";
}

export interface HubMethods {
  hello: { params: Hello; result: Correction[] };
  report: { params: Reports; result: Correction[] };
}

/** Times are relative, because a runner's clock may be wrong. */
export interface Lifetime {
  idleMs: number;
  expiresInMs: number | null;
}

export interface SandboxSpec extends Lifetime {
  id: string;
  generation: number;
  limits: SandboxLimits;
  env: Record<string, string>;
}

export interface ExecRef {
  sandboxId: string;
  id: string;
}

export interface ProcessSpec {
  command?: string | undefined;
  argv?: string[] | undefined;
  cwd?: string | undefined;
  env?: Record<string, string> | undefined;
  openStdin: boolean;
  timeoutMs: number | null;
}

export type Offsets = Partial<Record<StreamName, number>>;

export interface StdinWrite {
  /** Lets a write without an offset be sent again after a cut link. */
  writeId: string;
  offset?: number | undefined;
  close: boolean;
}

/** Comes with the first `head` bytes and the last bytes of each stream, on its channel. */
export const ExecResult = ExecReport.extend({ head: z.object({ stdout: Size, stderr: Size }) });
export type ExecResult = z.infer<typeof ExecResult>;

/** Every method can be called again after a cut link, with the effect of one call. */
export interface RunnerMethods {
  "sandbox.start": { params: SandboxSpec; result: null };
  "sandbox.update": { params: { id: string } & Partial<Lifetime>; result: null };
  "sandbox.stop": { params: { id: string }; result: SandboxReport };
  "sandbox.delete": { params: { id: string }; result: null };
  /** Takes stdin as its input. Without `wait` the result is null. A wait gives up after `LIMITS.longPollMs`. */
  "exec.start": { params: ExecRef & { process: ProcessSpec; wait: boolean }; result: ExecResult | null };
  "exec.get": { params: ExecRef & { wait: boolean }; result: ExecResult };
  /** Sends one byte on the data channel once the offsets are known to be good, and then the output. */
  "exec.read": { params: ExecRef & { from: Offsets; follow: boolean }; result: ExecReport };
  "exec.stdin": { params: ExecRef & StdinWrite; result: null };
  "exec.kill": { params: ExecRef & { signal: SignalName; killId: string }; result: null };
  /** Answers once the record has all that the runner knew when it was called. */
  "reports.flush": { params: null; result: null };
}
