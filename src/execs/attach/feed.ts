import { Signal } from "../../../protocol/async.ts";
import { ATTACH, type ServerMessage } from "../../../protocol/attach.ts";
import { toText } from "../../../protocol/bytes.ts";
import { type Call, Channel } from "../../../protocol/call.ts";
import { hasCode, SandplaneError } from "../../../protocol/errors.ts";
import type { StdinFeed } from "../../../protocol/link.ts";
import type { ExecTarget } from "../../../protocol/processes.ts";
import { Unacknowledged } from "../../../protocol/unacknowledged.ts";
import { Patience, type RunnerClient } from "../../hub/client.ts";

const LONGEST_NUMBER = 16;

export interface FeedOptions extends StdinFeed {
  runner: RunnerClient;
  ref: ExecTarget;
  signal: AbortSignal;
  /** Resolves when input may go on to the process. */
  cleared(): Promise<void>;
  tell(message: ServerMessage): void;
}

/** A client's input on its way down one long call. What the guest has not taken is sent again after a cut link. */
export class Feed {
  readonly #options: FeedOptions;
  readonly #held: Unacknowledged;
  readonly #changed = new Signal();
  readonly #patience = new Patience();
  #ended = false;

  constructor(options: FeedOptions) {
    this.#options = options;
    this.#held = new Unacknowledged(options.offset);
  }

  push(bytes: Uint8Array): void {
    if (this.#ended) throw new SandplaneError("invalid", "stdin came after eof");
    if (this.#held.length + bytes.length > ATTACH.windowBytes) {
      throw new SandplaneError("too_large", `at most ${ATTACH.windowBytes} bytes of stdin may be unacknowledged`);
    }
    this.#held.append(bytes);
    this.#changed.notify();
  }

  end(): void {
    this.#ended = true;
    this.#changed.notify();
  }

  /** Resolves once the process can take no more from this client. */
  async run(): Promise<void> {
    const { runner, ref, writer, signal, tell } = this.#options;
    // A client that only watches takes none of the hub's streams for this.
    while (this.#held.length === 0 && !this.#ended) await this.#changed.wait();
    while (!signal.aborted) {
      try {
        const offset = this.#held.start;
        await this.#carry(await runner.open("exec.feed", { ...ref, writer, offset }), offset);
        return tell({ type: "ack", stdin: this.#held.end + 1 });
      } catch (error) {
        if (hasCode(error, "conflict", "not_found")) return tell({ type: "stdin_closed", error: error.toJSON() });
        if (!signal.aborted) await this.#patience.after(error);
      }
    }
  }

  async #carry(call: Call<null>, offset: number): Promise<void> {
    call.onClose(() => this.#changed.notify());
    // A failure to send is a failure of the call, which reading reports.
    this.#send(call, offset).catch(() => call.cancel());
    let partial = "";
    for await (const { bytes } of call) {
      const lines = (partial + toText(bytes)).split("\n");
      partial = lines.pop()?.slice(0, LONGEST_NUMBER) ?? "";
      if (lines.length === 0) continue;
      this.#patience.reset();
      this.#held.acknowledge(Number.parseInt(lines.at(-1) ?? "", 10));
      this.#options.tell({ type: "ack", stdin: this.#held.start });
    }
    await call.result;
  }

  async #send(call: Call, offset: number): Promise<void> {
    for (let at = offset; !call.closed; ) {
      const [bytes, last] = [this.#held.from(at), this.#ended];
      if (bytes.length === 0 && !last) {
        await this.#changed.wait();
        continue;
      }
      await this.#options.cleared();
      await call.send(Channel.data, bytes);
      at += bytes.length;
      if (last) return call.end();
    }
  }
}
