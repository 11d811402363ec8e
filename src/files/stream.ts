import { NO_BYTES } from "../../protocol/bytes.ts";
import type { Call } from "../../protocol/call.ts";
import type { RunnerFileMethods } from "../../protocol/files.ts";
import type { RunnerMethods } from "../../protocol/link.ts";
import type { Caller } from "../access/caller.ts";
import { type Chunks, sendChunks } from "../http/stream.ts";
import { answered } from "../hub/answered.ts";
import { Patience, type RunnerClient } from "../hub/client.ts";
import { applyFileRules, type Rules } from "../policy/policy.ts";
import { inSandbox } from "../sandboxes/start.ts";

/** A streaming call into a sandbox, whose first chunk shows that it has begun. */
export class FileStream<Name extends keyof RunnerFileMethods> {
  readonly #runner: RunnerClient;
  readonly #rules: Rules;
  readonly #method: Name;
  readonly #patience = new Patience();
  #call: Call | undefined;
  #first = NO_BYTES;
  #closed = false;

  private constructor(runner: RunnerClient, rules: Rules, method: Name, signal: AbortSignal) {
    this.#runner = runner;
    this.#rules = rules;
    this.#method = method;
    this.#closed = signal.aborted;
    signal.addEventListener("abort", () => this.close());
  }

  /** Starts the sandbox if it is stopped. What can fail at once fails here, before any answer has begun. */
  static open<Name extends keyof RunnerFileMethods>(
    caller: Caller,
    method: Name,
    params: RunnerMethods[Name]["params"],
  ): Promise<FileStream<Name>> {
    return inSandbox(caller, params.sandboxId, async (runner, { rules }) => {
      const stream = new FileStream(runner, rules, method, caller.signal);
      await stream.#attach(params).catch((error) => stream.resume(error, params));
      return stream;
    });
  }

  get call(): Call {
    return this.#call as Call;
  }

  get first(): Uint8Array {
    return this.#first;
  }

  /** Calls again after a cut link, and throws any other error. A sandbox that was stopped meanwhile stays stopped. */
  async resume(error: unknown, params: RunnerMethods[Name]["params"]): Promise<void> {
    this.#call?.cancel();
    if (this.#closed) throw error;
    await this.#patience.after(error);
    await this.#attach(params).catch((next) => this.resume(next, params));
  }

  /** Sends the call's whole input, waits for its result, and closes. */
  async take(chunks: Chunks): Promise<void> {
    try {
      await sendChunks(chunks, this.call);
      await this.call.result;
    } finally {
      this.close();
    }
  }

  close(): void {
    this.#closed = true;
    this.#call?.cancel();
  }

  async #attach(params: RunnerMethods[Name]["params"]): Promise<void> {
    this.#call = await this.#runner.open(this.#method, applyFileRules(this.#rules, params));
    if (this.#closed) this.#call.cancel();
    this.#first = (await answered(this.#call.read()))?.bytes ?? NO_BYTES;
    this.#patience.reset();
  }
}
