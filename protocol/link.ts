import { z } from "zod";
import { Quota } from "./api/access.ts";
import { ExecEnd, ExecId, type SignalName, type StreamName, type TerminalSize } from "./api/execs.ts";
import type { RegistryLogin } from "./api/images.ts";
import type { Network } from "./api/network.ts";
import { Offers } from "./api/runners.ts";
import { Enforcement, Isolation, type Mount, type OnTtl, type SandboxLimits } from "./api/sandboxes.ts";
import type { Artifact, Seed } from "./api/sources.ts";
import type { RunnerCodeMethods } from "./code.ts";
import type { Denial } from "./denials.ts";
import type { EditMethods } from "./edit.ts";
import type { RunnerFileMethods } from "./files.ts";
import { LIMITS } from "./limits.ts";
import type { RunnerPortMethods } from "./ports.ts";
import type { ExecTarget, Listing, RunnerProcessMethods } from "./processes.ts";
import type { HubUsageMethods, Payer, RunnerUsageMethods } from "./usage.ts";

/** The version of the link between a runner and its hub. It changes when either side could misread the other. */
export const PROTOCOL_VERSION = 3;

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
  state: z.enum(["running", "paused", "stopped", "deleted"]),
  reason: z.string().max(1000).optional(),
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
  /** The id of the token that started it, or `admin`. */
  actor: Id.optional(),
});
export type ExecReport = z.infer<typeof ExecReport>;

export const Hello = z.object({
  isolation: Isolation,
  enforcement: Enforcement,
  offers: Offers,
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

export interface GivenSecret {
  name: string;
  value: string;
  /** Null for one that is given as a variable. */
  hosts: string[] | null;
}

export interface HubMethods extends HubUsageMethods {
  /** They are in no other message, so that a runner has no cause to store them. */
  secrets: { params: { sandboxId: string }; result: GivenSecret[] };
  denials: { params: Denial[]; result: null };
  hello: { params: Hello; result: Correction[] };
  offer: { params: Offers; result: null };
  report: { params: Reports; result: Correction[] };
}

/** Times are relative, because a runner's clock may be wrong. */
export interface Lifetime {
  idleMs: number;
  expiresInMs: number | null;
  onTtl: OnTtl;
}

/** What a sandbox is made of. It never changes. */
export interface Setup {
  /** A runner that isolates in another way by now refuses to start it. */
  isolation: Isolation;
  image: string;
  readOnlyRoot: boolean;
  readOnlyWorkspace: boolean;
  allowRoot: boolean;
  mounts: Mount[];
}

export interface SandboxSpec extends Lifetime {
  tenantId: string;
  setup: Setup;
  network: Network;
  /** Their names. */
  secrets: string[];
  id: string;
  generation: number;
  limits: SandboxLimits;
  env: Record<string, string>;
}

export const SnapshotContents = z.object({ bytes: Size, sha256: z.string().length(64) });
export type SnapshotContents = z.infer<typeof SnapshotContents>;

export function snapshotParts(bytes: number): number {
  return Math.ceil(bytes / LIMITS.snapshotPartBytes);
}

/** The most that a snapshot of such a disk may take, with room for what does not compress and for headers. */
export function snapshotRoom(diskMb: number): number {
  return diskMb * 2 ** 20 * 1.25;
}

/** What goes into a new sandbox before it counts as started, in this order. */
export interface Preparation {
  /** For the registry of the sandbox's image. */
  login?: RegistryLogin | undefined;
  forkOf?: string | undefined;
  snapshot?: (SnapshotContents & { id: string }) | undefined;
  artifacts?: Artifact[] | undefined;
  seed?: Seed | undefined;
}

/** The answer about long work. Until it is done, ask again with the same parameters. */
export type Polled<Value> = { done: true; value: Value } | { done: false };

export interface ExecRef {
  sandboxId: string;
  id: string;
}

export interface ProcessSpec {
  command?: string | undefined;
  argv?: string[] | undefined;
  cwd?: string | undefined;
  env?: Record<string, string> | undefined;
  asRoot?: true | undefined;
  openStdin: boolean;
  pty?: TerminalSize | undefined;
  timeoutMs: number | null;
  listing?: Listing | undefined;
}

export type Offsets = Partial<Record<StreamName, number>>;

export interface StdinWrite {
  /** Lets a write without an offset be sent again after a cut link. */
  writeId: string;
  offset?: number | undefined;
  close: boolean;
}

/** One attached client's input, from an offset in that client's own stream. The end of the call's input is its EOF. */
export interface StdinFeed {
  writer: string;
  offset: number;
}

/** Comes with the first `head` bytes and the last bytes of each stream, on its channel. */
export const ExecResult = ExecReport.extend({ head: z.object({ stdout: Size, stderr: Size }) });
export type ExecResult = z.infer<typeof ExecResult>;

export interface SandboxMethods {
  /** Also resumes. Takes an inline tarball as its input. "awaited" is for a caller that lacks the preparation. */
  "sandbox.start": { params: SandboxSpec & { preparation?: Preparation | "awaited" }; result: Polled<null> };
  /** Counts as use, and fails as any call into the sandbox would. */
  "sandbox.touch": { params: { id: string; orPaused: boolean }; result: null };
  "sandbox.update": { params: { id: string; network?: Network | undefined } & Partial<Lifetime>; result: null };
  "sandbox.stop": { params: { id: string; pause: boolean }; result: SandboxReport };
  "sandbox.delete": { params: { id: string }; result: null };
  /** Takes an inline tarball as its input. */
  "sandbox.seed": { params: { id: string; jobId: string; seed: Seed }; result: Polled<null> };
  "sandbox.snapshot": { params: { id: string; snapshotId: string }; result: Polled<SnapshotContents> };
}

export interface ExecMethods {
  /** Takes stdin as its input. Without `wait` the result is null. A wait gives up after `LIMITS.longPollMs`. */
  "exec.start": { params: ExecRef & { process: ProcessSpec; wait: boolean; payer: Payer }; result: ExecResult | null };
  "exec.get": { params: ExecRef & { wait: boolean }; result: ExecResult };
  /** Sends one byte on the data channel once the offsets are known to be good, and then the output. */
  "exec.read": { params: ExecRef & { from: Offsets; follow: boolean }; result: ExecReport };
  "exec.stdin": { params: ExecTarget & StdinWrite; result: null };
  /** Stays open, also through a pause. It sends how much of the writer's input has been taken, a number a line. */
  "exec.feed": { params: ExecTarget & StdinFeed; result: null };
  "exec.resize": { params: ExecTarget & { size: TerminalSize; orPaused: boolean }; result: null };
  "exec.kill": { params: ExecTarget & { signal: SignalName; killId: string }; result: null };
  /** Answers once the record has all that the runner knew when it was called. */
  "reports.flush": { params: null; result: null };
}

/** Null if the record has moved on since it was read. It is `fresh` unless an unfinished rotation made it. */
export const NextCredential = z.object({ hash: z.string().regex(/^[0-9a-f]{64}$/), fresh: z.boolean() }).nullable();
export type NextCredential = z.infer<typeof NextCredential>;

/** Only hashes travel. `recorded` is that of the credential that the record has. */
export interface CredentialMethods {
  "credential.next": { params: { recorded: string }; result: NextCredential };
  "credential.settle": { params: { recorded: string }; result: null };
}

/** Unless it says otherwise, a method can be called again after a cut link, with the effect of one call. */
export interface RunnerMethods
  extends SandboxMethods,
    ExecMethods,
    CredentialMethods,
    RunnerCodeMethods,
    RunnerFileMethods,
    EditMethods<{ sandboxId: string }>,
    RunnerPortMethods,
    RunnerProcessMethods,
    RunnerUsageMethods {}
