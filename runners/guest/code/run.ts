import type { RunEnd } from "../../../protocol/api/code.ts";
import type { RunInput } from "../../../protocol/code.ts";
import { REFUSALS } from "../../../protocol/code.ts";
import { asSandplaneError, SandplaneError } from "../../../protocol/errors.ts";
import type { Outcome } from "../../../protocol/guest.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import type { ProcessSpec } from "../../../protocol/link.ts";
import type { Freezer } from "../freezer.ts";
import type { Context, Contexts } from "./contexts.ts";
import { describeEnd, died, type Stop, stopped, type Verdict } from "./ends.ts";
import type { Kernel } from "./kernel.ts";
import { DRIVERS } from "./languages.ts";
import { isObject, parsed } from "./records.ts";
import { Transcript } from "./transcript.ts";

function inputOf(text: string): RunInput {
  const { code, env = {} } = parsed(text) ?? {};
  if (typeof code === "string" && isObject(env) && Object.values(env).every((value) => typeof value === "string"))
    return { code, env: env as RunInput["env"] };
  throw new SandplaneError("invalid", "stdin must be JSON with code and env");
}

/** One piece of code, from its place in a context's queue to its end. */
export class Run {
  readonly transcript = new Transcript();
  readonly outcome: Promise<Outcome & { cpuMs: number }>;
  readonly #freezer: Freezer;
  readonly #leftQueue = Promise.withResolvers<Verdict>();
  readonly #timers: Array<() => void> = [];
  #kernel: Kernel | undefined;
  #pid: number | undefined;
  #stop: Stop | undefined;
  #ended = false;
  #cpuMs = 0;

  constructor(spec: ProcessSpec, input: string, contexts: Contexts, freezer: Freezer) {
    const startedAt = performance.now();
    this.#freezer = freezer;
    if (spec.timeoutMs !== null) this.#timers.push(freezer.after(spec.timeoutMs, () => this.stop("timed_out")));
    this.outcome = this.#report(spec, input, contexts).then((status) => {
      this.#ended = true;
      for (const cancel of this.#timers) cancel();
      this.transcript.backlog.close();
      const end: Outcome["end"] =
        status === "timed_out" || status === "out_of_memory"
          ? { reason: status }
          : { reason: "exited", exitCode: status === "ok" ? 0 : 1 };
      return { end, cpuMs: this.#cpuMs, durationMs: Math.round(performance.now() - startedAt) };
    });
  }

  /** Keeps the kernel, unless it takes no notice or `kill` is set. */
  stop(why: Stop, kill = false): void {
    if (this.#ended) return;
    const first = !this.#stop;
    this.#stop ??= why;
    if (!this.#kernel) this.#leftQueue.resolve(stopped(why));
    else if (kill) void this.#kernel.kill();
    else if (first) {
      this.#timers.push(this.#freezer.after(LIMITS.interruptMs, () => void this.#kernel?.kill()));
      this.#interrupt();
    }
  }

  /** A kernel that has not begun the code would miss it. */
  #interrupt(): void {
    if (this.#stop && this.#pid) void this.#kernel?.interrupt(this.#pid);
  }

  async #report(spec: ProcessSpec, text: string, contexts: Contexts): Promise<RunEnd["status"]> {
    const { transcript } = this;
    try {
      if (spec.asRoot) throw new SandplaneError("invalid", "code runs only as the sandbox's user");
      const [input, context] = [inputOf(text), contexts.open(spec.argv?.[1] ?? "")];
      transcript.write({ type: "accepted" });
      const turn = context.turns.take(() =>
        this.#freezer.whenThawed(() => this.#execute(context, input, spec.env ?? {})),
      );
      const verdict = await Promise.race([turn, this.#leftQueue.promise]);
      const executionCount = this.#kernel?.count ?? null;
      transcript.write({ type: "end", ...verdict, executionCount, truncated: transcript.truncated });
      return verdict.status;
    } catch (error) {
      const { code, message } = asSandplaneError(error);
      transcript.write({ type: "refused", code: REFUSALS.find((each) => each === code) ?? "invalid", message });
      return "error";
    }
  }

  async #execute(context: Context, input: RunInput, env: Record<string, string>): Promise<Verdict> {
    if (this.#stop) return stopped(this.#stop);
    const { transcript } = this;
    const unreported = context.kernel?.end;
    if (unreported)
      transcript.write({ type: "stderr", text: `The last kernel ${describeEnd(unreported)}, so this is a new one.\n` });
    const kernel = context.liveKernel(env);
    this.#kernel = kernel;
    const cpuBefore = kernel.count === 0 ? 0 : kernel.cpuMs();
    const end = await kernel.run(input, env, async (record) => {
      if (record.type !== "running") return transcript.add(record);
      if (typeof record.pid === "number") this.#pid ??= record.pid;
      this.#interrupt();
    });
    // From here the kernel is the next run's.
    this.#ended = true;
    for (const cancel of this.#timers) cancel();
    this.#cpuMs = Math.max(0, (await kernel.cpuMs()) - (await cpuBefore));
    if (end && context.kernel === kernel) context.kernel = undefined;
    if (this.#stop) return stopped(this.#stop, transcript.error?.traceback, end !== undefined);
    if (end) return died(kernel, end, DRIVERS[context.info.language]);
    return { status: transcript.error ? "error" : "ok", error: transcript.error };
  }
}
