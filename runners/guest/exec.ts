import type { ExecEnd } from "../../protocol/api/execs.ts";
import { toBytes } from "../../protocol/bytes.ts";
import { type Call, Channel } from "../../protocol/call.ts";
import { messageOf } from "../../protocol/errors.ts";
import type { Outcome } from "../../protocol/guest.ts";
import type { Offsets, ProcessSpec } from "../../protocol/link.ts";
import type { ProcessList } from "../../protocol/processes.ts";
import { libc } from "../linux/libc.ts";
import { openPipe } from "../linux/pipe.ts";
import { Backlog } from "./backlog.ts";
import type { Freezer } from "./freezer.ts";
import { OutputPipe } from "./output.ts";
import type { Reaper } from "./reaper.ts";
import { pipeSink } from "./sink.ts";
import { type Stdio, spawnInTree } from "./spawn.ts";
import { Stdin } from "./stdin.ts";
import { Terminal } from "./terminal.ts";
import { killTree, type Tree } from "./tree.ts";
import { EXEC_UID } from "./user.ts";

/** What a shell exits with when its child was killed. */
const KILLED_CHILD = 137;

/** One process tree, from its spawn to its end. */
export class Exec {
  readonly tree: Tree;
  /** The cpu time is that of its first process, with the children that this waited for. */
  readonly outcome: Promise<Outcome & { cpuMs: number }>;
  stdin: Stdin | undefined;
  terminal: Terminal | undefined;
  /** While it runs, if it has a listing. */
  listed: ProcessList[number] | undefined;
  #pid: number | undefined;
  readonly #backlog = new Backlog();
  #ending: { reason: "killed" | "timed_out"; done: Promise<void> } | undefined;

  constructor(spec: ProcessSpec, input: Uint8Array, tree: Tree, reaper: Reaper, freezer: Freezer) {
    const startedAt = performance.now();
    this.tree = tree;
    this.outcome = this.#run(spec, input, reaper, freezer).then(({ end, at, cpuMs = 0 }) => {
      this.listed = undefined;
      this.stdin?.close();
      this.#backlog.close();
      return { end, cpuMs, durationMs: Math.round((at - startedAt) * 10) / 10 };
    });
  }

  async sendTo(call: Call, from: Offsets): Promise<Outcome> {
    // A failure to send is a failure of the call, which the backlog sees.
    if (this.#pid) call.send(Channel.data, toBytes(JSON.stringify({ pid: this.#pid }))).catch(() => {});
    await this.#backlog.sendTo(call, from);
    return this.outcome;
  }

  end(reason: "killed" | "timed_out"): Promise<void> {
    this.#ending ??= { reason, done: killTree(this.tree) };
    return this.#ending.done;
  }

  async #run(
    spec: ProcessSpec,
    input: Uint8Array,
    reaper: Reaper,
    freezer: Freezer,
  ): Promise<{ end: ExecEnd; at: number; cpuMs?: number }> {
    const theirs: number[] = [];
    const outputs: Array<OutputPipe | Terminal> = [];
    const pipeFor = (channel: number): number => {
      const pipe = openPipe(channel === Channel.data ? "write" : "read", EXEC_UID);
      theirs.push(pipe.theirs);
      if (channel === Channel.data) this.stdin = new Stdin(pipeSink(pipe.ours), freezer);
      else outputs.push(new OutputPipe(pipe.ours, channel, this.#backlog));
      return pipe.theirs;
    };
    const openStdio = (): Stdio => {
      if (!spec.pty) {
        const stdin = spec.openStdin || input.length > 0 ? pipeFor(Channel.data) : "ignore";
        return [stdin, pipeFor(Channel.stdout), pipeFor(Channel.stderr)];
      }
      this.terminal = new Terminal(spec.pty, this.#backlog);
      this.stdin = new Stdin(this.terminal, freezer);
      outputs.push(this.terminal);
      return this.terminal.stdio;
    };
    let child: Bun.Subprocess;
    try {
      child = spawnInTree(this.tree, spec, openStdio());
    } catch (error) {
      return { end: { reason: "spawn_failed", message: messageOf(error).slice(-1000) }, at: performance.now() };
    } finally {
      for (const fd of theirs) libc.close(fd);
    }
    this.#list(spec, child.pid);
    void this.stdin?.begin(input, !spec.openStdin);

    const cancel =
      spec.timeoutMs === null ? undefined : freezer.after(spec.timeoutMs, () => void this.end("timed_out"));
    await reaper.waitFor(child);
    cancel?.();
    const cpuMs = Number(child.resourceUsage()?.cpuTime.total ?? 0) / 1000;
    const ended = { end: this.#endOf(child), cpuMs, at: performance.now() };
    await this.#ending?.done;
    this.#backlog.unbind();
    await Promise.all(outputs.map((output) => output.drain()));
    return ended;
  }

  #list({ listing, argv = [], env = {} }: ProcessSpec, pid: number): void {
    if (!listing) return;
    const { tag, cwd, envNames } = listing;
    this.#pid = pid;
    this.listed = { pid, tag, argv, cwd, env: Object.fromEntries(envNames.map((name) => [name, env[name] ?? ""])) };
  }

  #endOf({ exitCode, signalCode }: Bun.Subprocess): ExecEnd {
    const killed = signalCode === "SIGKILL" || exitCode === KILLED_CHILD;
    // A process that exited by itself just before a kill keeps its own end.
    if (killed && this.#ending) return { reason: this.#ending.reason };
    if (killed && this.tree.ranOutOfMemory()) return { reason: "out_of_memory" };
    if (exitCode !== null) return { reason: "exited", exitCode };
    if (signalCode === null) return { reason: "lost", message: "the process ended without a status" };
    return { reason: "signaled", signal: typeof signalCode === "number" ? `SIG${signalCode}` : signalCode };
  }
}
