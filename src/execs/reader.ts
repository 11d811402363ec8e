import type { ExecSummary, StreamName } from "../../protocol/api/execs.ts";
import { type Call, Channel } from "../../protocol/call.ts";
import { SandplaneError } from "../../protocol/errors.ts";
import type { ExecRef, ExecReport, Offsets } from "../../protocol/link.ts";
import type { Caller } from "../access/caller.ts";
import { answered } from "../hub/answered.ts";
import { Patience, RunnerClient } from "../hub/client.ts";
import { type Address, addressOf } from "../sandboxes/lookup.ts";
import { unknownOutcome } from "./execs.ts";
import { recordedAfter } from "./history.ts";
import { viewSummary } from "./view.ts";

export type OnOutput = (stream: StreamName, bytes: Uint8Array) => Promise<void>;

/** Reads an exec's output from given offsets, and attaches again wherever a cut link or a reset hub left it. */
export class OutputReader {
  readonly #caller: Caller;
  readonly #address: Address;
  readonly #read: ExecRef & { from: Offsets; follow: boolean };
  readonly #patience = new Patience();
  #call: Call<ExecReport> | undefined;
  #recorded: ExecReport | undefined;
  #closed = false;

  private constructor(caller: Caller, address: Address, read: ExecRef & { from: Offsets; follow: boolean }) {
    this.#caller = caller;
    this.#address = address;
    this.#read = read;
    caller.signal.addEventListener("abort", () => this.close());
  }

  /** Fails here, before any answer has begun, if the exec or the offsets are not there. */
  static async open(caller: Caller, ref: ExecRef, from: Offsets, follow: boolean): Promise<OutputReader> {
    const reader = new OutputReader(caller, await addressOf(caller, ref.sandboxId), {
      ...ref,
      from: { ...from },
      follow,
    });
    while (!reader.#call && !reader.#recorded) await reader.#attach().catch((error) => reader.#recover(error));
    return reader;
  }

  async copyTo(onOutput: OnOutput): Promise<ExecSummary> {
    const { from } = this.#read;
    try {
      while (!this.#recorded) {
        try {
          const call = this.#call ?? (await this.#attach());
          for await (const { channel, bytes } of call) {
            const stream = channel === Channel.stdout ? "stdout" : "stderr";
            await onOutput(stream, bytes);
            from[stream] = (from[stream] ?? 0) + bytes.length;
          }
          this.#recorded = await call.result;
        } catch (error) {
          await this.#recover(error);
        }
      }
      return viewSummary(this.#address, this.#recorded);
    } finally {
      this.close();
    }
  }

  close(): void {
    this.#closed = true;
    this.#call?.cancel();
  }

  async #attach(): Promise<Call<ExecReport>> {
    const { runnerId, tenantId } = this.#address;
    this.#call = await new RunnerClient(this.#caller.env, runnerId, undefined, tenantId).open("exec.read", this.#read);
    if (this.#closed) this.#call.cancel();
    await answered(this.#call.read());
    this.#patience.reset();
    return this.#call;
  }

  /** Returns once there should be another attempt, or the record has given the end. */
  async #recover(error: unknown): Promise<void> {
    this.#call?.cancel();
    this.#call = undefined;
    if (this.#closed) throw error;
    await this.#patience.after(error).catch((final) => this.#fallBackOnRecord(unknownOutcome(final, this.#read.id)));
  }

  async #fallBackOnRecord(error: unknown): Promise<void> {
    this.#recorded = await recordedAfter(error, this.#caller, this.#read);
    for (const [stream, offset] of Object.entries(this.#read.from) as Array<[StreamName, number]>) {
      const firstOffset = this.#recorded[`${stream}Bytes`];
      if (offset < firstOffset)
        throw new SandplaneError("output_dropped", `${stream} is no longer kept`, { stream, firstOffset });
    }
  }
}
