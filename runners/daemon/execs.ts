import { createHash } from "node:crypto";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import type { Logger } from "pino";
import { z } from "zod";
import { ExecEnd } from "../../protocol/api/execs.ts";
import { toText } from "../../protocol/bytes.ts";
import { type Call, Channel } from "../../protocol/call.ts";
import { hasCode, messageOf, SandplaneError } from "../../protocol/errors.ts";
import type { Outcome } from "../../protocol/guest.ts";
import { newId } from "../../protocol/ids.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { ExecRef, ProcessSpec } from "../../protocol/link.ts";
import { type ExecTarget, Spawned } from "../../protocol/processes.ts";
import { shellQuote } from "../../protocol/shell.ts";
import { overBudget, type Payer, spentCpu } from "../../protocol/usage.ts";
import { backstop } from "./backstop.ts";
import { ExecLog } from "./exec-log.ts";
import { ProcessTable } from "./process-table.ts";
import type { Run } from "./run.ts";
import type { Sandboxes } from "./sandboxes.ts";
import type { ExecRecord, Store } from "./store.ts";
import { meterOf } from "./usage/meter.ts";

/** When an exec will end is not known, so this is no more than a pace for asking again. */
const RETRY_MS = 1000;
const KEEP_MS = 250;
const HUNG = "its guest stopped answering";

const GuestOutcome = z.object({ end: ExecEnd, durationMs: z.number().min(0), cpuMs: z.number().min(0).default(0) });

const keyOf = ({ sandboxId, id }: ExecRef): string => `${sandboxId}/${id}`;

function fingerprintOf(spec: ProcessSpec, input: Uint8Array): string {
  const { command, argv, cwd, env = {}, openStdin, timeoutMs, pty } = spec;
  const size = pty ? [pty.cols, pty.rows] : [];
  const request = JSON.stringify([
    command,
    argv,
    cwd,
    Object.entries(env).sort(),
    openStdin,
    timeoutMs,
    ...size,
    ...(spec.asRoot ? ["root"] : []),
  ]);
  return createHash("sha256").update(request).update(input).digest("base64url");
}

function describe({ command, argv = [] }: ProcessSpec): string {
  return (command ?? argv.map(shellQuote).join(" ")).slice(0, LIMITS.historyCommandLength).toWellFormed();
}

/** The truth about execs: each id runs at most once, and every one that was accepted gets an end. */
export class Execs {
  readonly #store: Store;
  readonly #sandboxes: Sandboxes;
  readonly #log: Logger;
  readonly #folder: string;
  readonly #running = new Map<string, ExecLog>();
  readonly #runningByTenant = new Map<string | undefined, number>();
  readonly #hung = new WeakSet<Run>();
  readonly #tables = new WeakMap<Run, ProcessTable>();
  readonly #unkept = new WeakSet<ExecLog>();
  #spooledBytes: number;
  onEnd: ((end: ExecEnd, durationMs: number) => void) | undefined;

  constructor(base: string, store: Store, sandboxes: Sandboxes, log: Logger) {
    this.#store = store;
    this.#sandboxes = sandboxes;
    this.#log = log;
    this.#folder = join(base, "spool");
    mkdirSync(this.#folder, { recursive: true });
    this.#spooledBytes = store.spooledBytes();
  }

  get runningCount(): number {
    return this.#running.size;
  }

  get spooledBytes(): number {
    return this.#spooledBytes;
  }

  /** Takes up the execs that were running when the last daemon ended. */
  adopt(records: ExecRecord[]): void {
    for (const record of records) {
      const exec = new ExecLog(record, this.#folder).load();
      const run = this.#sandboxes.find(record.sandboxId)?.run;
      if (run) this.#follow(exec, run, () => run.peer.open("exec.attach", { id: record.id, from: exec.lengths }));
      else this.#finish(exec, { reason: "lost", message: "the sandbox ended while its runner was down" });
    }
  }

  get(ref: ExecRef): ExecLog {
    const exec = this.#find(ref);
    if (!exec) throw new SandplaneError("not_found", `sandbox ${ref.sandboxId} has no exec ${ref.id}`);
    return exec;
  }

  /** Only an exec that runs answers to its pid or tag, unless told otherwise. */
  resolve(target: ExecTarget, or?: "or unread"): ExecRef {
    const { sandboxId } = target;
    if ("id" in target) return { sandboxId, id: target.id };
    if (this.#sandboxes.get(sandboxId).record.state === "paused") this.#sandboxes.running(sandboxId);
    return { sandboxId, id: (this.tableOf(sandboxId) ?? new ProcessTable()).find(target, or !== undefined) };
  }

  tableOf(sandboxId: string): ProcessTable | undefined {
    const run = this.#sandboxes.find(sandboxId)?.run;
    return run && this.#tables.get(run);
  }

  /** Stores how far a process has been read, for the next daemon. Should that fail, a client gets some of it twice. */
  keepSoon(exec: ExecLog): void {
    if (this.#unkept.has(exec)) return;
    this.#unkept.add(exec);
    const keep = (): void => {
      this.#unkept.delete(exec);
      try {
        if (!exec.record.end) this.#store.keepExec(exec.record);
      } catch (error) {
        this.#log.warn({ execId: exec.record.id, cause: messageOf(error) }, "could not store how far output was read");
      }
    };
    setTimeout(keep, KEEP_MS).unref();
  }

  async start(ref: ExecRef, spec: ProcessSpec, input: Uint8Array, payer: Payer): Promise<ExecLog> {
    await this.#sandboxes.find(ref.sandboxId)?.settled();
    // From here to the journal's write nothing may wait, or a repeat could slip in between.
    const fingerprint = fingerprintOf(spec, input);
    const known = this.#find(ref);
    if (known?.record.fingerprint === fingerprint) return known;
    if (known) throw new SandplaneError("conflict", `exec ${ref.id} exists with another body`, { execId: ref.id });
    // Before a stopped sandbox says so, which would have it started for nothing.
    this.#requireBudget(payer);
    const run = this.#sandboxes.running(ref.sandboxId);
    if (run.execs.size >= LIMITS.runningExecs) {
      const details = { field: "runningExecs", retryAfterMs: RETRY_MS };
      throw new SandplaneError("rate_limited", `a sandbox runs at most ${LIMITS.runningExecs} execs at once`, details);
    }
    const progress = { startedAt: Date.now(), durationMs: null, end: null, stdoutBytes: 0, stderrBytes: 0 };
    const { tenantId, actor } = payer;
    const dueAt = spec.timeoutMs === null ? undefined : progress.startedAt + spec.timeoutMs;
    const process = spec.listing && {
      tag: spec.listing.tag,
      terminal: !!spec.pty,
      delivered: { stdout: 0, stderr: 0 },
    };
    const given = { tenantId, actor, dueAt, process, command: describe(spec), fingerprint };
    const record = { ...ref, ...progress, ...given, spool: newId("ex") };
    this.#store.saveExec(record);

    const exec = new ExecLog(record, this.#folder);
    const open = (): Call<Outcome> => {
      const call = run.peer.open("exec.start", { id: ref.id, process: { ...spec, env: { ...run.env, ...spec.env } } });
      // A failure to send is a failure of the call, which ends the exec.
      call.send(Channel.data, input).catch(() => {});
      call.end();
      return call;
    };
    this.#follow(exec, run, open, payer);
    return exec;
  }

  /** Drops output that is too old, or oldest first when there is too much. Ends stay. */
  prune(): void {
    const cutoff = Date.now() - LIMITS.outputRetentionMs;
    for (let old = this.#store.oldestSpooled(); old; old = this.#store.oldestSpooled()) {
      if (old.endedAt > cutoff && this.#spooledBytes <= LIMITS.runnerSpoolBytes) break;
      for (const spool of Object.values(new ExecLog(old.record, this.#folder).spools)) spool.remove();
      this.#store.markUnspooled(old.record);
      this.#spooledBytes -= old.bytes;
    }
  }

  #requireBudget({ tenantId, execs, cpu }: Payer): void {
    const spent = spentCpu(cpu);
    if (spent) throw spent;
    if (!execs) return;
    const running = (this.#runningByTenant.get(tenantId) ?? 0) + execs.elsewhere;
    if (running >= execs.limit) throw overBudget("execs", `${running} of ${execs.limit} running`, RETRY_MS);
  }

  #count({ tenantId }: ExecRecord, change: number): void {
    this.#runningByTenant.set(tenantId, (this.#runningByTenant.get(tenantId) ?? 0) + change);
  }

  #find(ref: ExecRef): ExecLog | undefined {
    const running = this.#running.get(keyOf(ref));
    const record = running ? undefined : this.#store.exec(ref);
    return running ?? (record && new ExecLog(record, this.#folder).load());
  }

  #follow(exec: ExecLog, run: Run, open: () => Call<Outcome>, payer?: Payer): void {
    this.#count(exec.record, 1);
    meterOf(run)?.execStarted(exec.record.id, exec.record.actor, payer?.cpu);
    this.#running.set(keyOf(exec.record), exec);
    const { id, process } = exec.record;
    if (process && !this.#tables.has(run)) this.#tables.set(run, new ProcessTable());
    if (process) this.#tables.get(run)?.add(id, process);
    run.track(exec.record.id, this.#spool(exec, run, open));
  }

  async #spool(exec: ExecLog, run: Run, open: () => Call<Outcome>): Promise<boolean> {
    let call: Call<Outcome> | undefined;
    let cpuMs = 0;
    const { dueAt, sandboxId } = exec.record;
    const callOff = dueAt === undefined ? undefined : backstop(run, dueAt, () => this.#stopHung(sandboxId, run));
    try {
      call = open();
      for await (const { channel, bytes } of call) {
        if (channel === Channel.data) exec.setPid(Spawned.parse(JSON.parse(toText(bytes))).pid);
        else await exec.append(channel === Channel.stdout ? "stdout" : "stderr", bytes);
      }
      const outcome = GuestOutcome.parse(await call.result);
      cpuMs = outcome.cpuMs;
      return this.#finish(exec, outcome.end, outcome.durationMs);
    } catch (error) {
      call?.cancel();
      if (run.ending === "detached") return false;
      // Only the guest knew whether it had ended by itself.
      if (this.#hung.has(run))
        return this.#finish(exec, { reason: "lost", message: `the sandbox was stopped: ${HUNG}` });
      if (run.ending === "killed") return this.#finish(exec, { reason: "killed" });
      // What can no longer be followed must not run on.
      if (!hasCode(error, "disconnected")) run.kill(exec.record.id);
      return this.#finish(exec, { reason: "lost", message: messageOf(error).slice(0, 1000) });
    } finally {
      callOff?.();
      this.#tables.get(run)?.end(exec.record.id);
      this.#count(exec.record, -1);
      meterOf(run)?.execEnded(exec.record.id, cpuMs);
    }
  }

  #stopHung(sandboxId: string, run: Run): void {
    const sandbox = this.#sandboxes.find(sandboxId);
    if (sandbox?.run !== run || sandbox.record.state !== "running") return;
    this.#hung.add(run);
    sandbox
      .stop(HUNG, sandbox.record.generation)
      .catch((error) => this.#log.error({ sandboxId, cause: messageOf(error) }, "could not stop a hung sandbox"));
  }

  /** Says whether the end is stored. If not, it stays in memory, and the guest keeps its copy. */
  #finish(exec: ExecLog, end: ExecEnd, durationMs = Math.max(0, Date.now() - exec.record.startedAt)): boolean {
    exec.finish(end, durationMs);
    this.onEnd?.(end, durationMs);
    const bytes = exec.spools.stdout.diskBytes + exec.spools.stderr.diskBytes;
    try {
      this.#store.saveExec(exec.record, bytes);
      this.#running.delete(keyOf(exec.record));
      this.#spooledBytes += bytes;
      if (this.#spooledBytes > LIMITS.runnerSpoolBytes) this.prune();
      return true;
    } catch (error) {
      this.#log.error({ execId: exec.record.id, cause: messageOf(error) }, "could not store an exec's end");
      return false;
    }
  }
}
