import type { z } from "zod";
import { sleep } from "../../protocol/async.ts";
import { toBytes } from "../../protocol/bytes.ts";
import { type Call, Channel } from "../../protocol/call.ts";
import { SandplaneError } from "../../protocol/errors.ts";
import { Begun, Ended, type Follow, type Position } from "../../protocol/processes.ts";
import { jsonOf } from "../http/parse.ts";
import { answered } from "../hub/answered.ts";
import { Patience, type RunnerClient } from "../hub/client.ts";
import { unknownOutcome } from "./execs.ts";
import type { OnOutput } from "./reader.ts";

/** A runner's message is checked like any other input, but a bad one is not the client's fault. */
export function fromRunner<Schema extends z.ZodType>(schema: Schema, bytes: Uint8Array | undefined): z.output<Schema> {
  try {
    return schema.parse(bytes && jsonOf(bytes));
  } catch {
    throw new SandplaneError("internal", "the runner's answer is malformed");
  }
}

const QUICK_MS = 100;

/**
 * A write to a client that has left succeeds. The request aborts a turn or two later, and that cancels the call.
 * Two timers, because one that is overdue can run before that turn.
 */
async function noticeLeaving(): Promise<void> {
  await sleep(2);
  await sleep(2);
}

interface Attached {
  call: Call;
  begun: Begun;
}

async function attach(runner: RunnerClient, params: Follow, patience: Patience): Promise<Attached> {
  for (;;) {
    let call: Call | undefined;
    try {
      call = await runner.open("process.follow", params);
      const begun = fromRunner(Begun, (await answered(call.read()))?.bytes);
      patience.reset();
      return { call, begun };
    } catch (error) {
      call?.cancel();
      if (runner.abandoned) throw error;
      await patience.after(error).catch((final) => {
        throw "id" in params ? unknownOutcome(final, params.id) : final;
      });
    }
  }
}

/** One client's stream of a process. It attaches again wherever a cut link or a reset hub left it. */
export class Follower {
  readonly begun: Begun;
  readonly #runner: RunnerClient;
  readonly #sandboxId: string;
  #call: Call;
  #closed = false;

  private constructor(runner: RunnerClient, sandboxId: string, { call, begun }: Attached) {
    this.#runner = runner;
    this.#sandboxId = sandboxId;
    this.#call = call;
    this.begun = begun;
  }

  /** Fails here, before any answer has begun, if the process is not there or cannot be started. */
  static async open(runner: RunnerClient, params: Follow): Promise<Follower> {
    return new Follower(runner, params.sandboxId, await attach(runner, params, new Patience()));
  }

  /** What the client has been sent, and was still there for, is not sent to the next one. */
  async copyTo(onOutput: OnOutput, onEnd: (ended: Ended) => Promise<void>): Promise<void> {
    const from: Position = { ...this.begun.from };
    const [patience, openedAt] = [new Patience(), Date.now()];
    const acknowledge = (): void => {
      const position = toBytes(JSON.stringify(from));
      // A failure to send is a failure of the call, which the next read sees.
      noticeLeaving()
        .then(() => this.#call.send(Channel.data, position))
        .catch(() => {});
    };
    for (;;) {
      if (this.#closed) throw new SandplaneError("disconnected", "the stream was closed");
      const chunk = await this.#call.read().catch(async (error) => {
        if (this.#closed || this.#runner.abandoned) throw error;
        await patience.after(error);
        const again = { sandboxId: this.#sandboxId, id: this.begun.id, from };
        this.#call = (await attach(this.#runner, again, patience)).call;
        acknowledge();
        return null;
      });
      if (chunk === null) continue;
      if (!chunk || chunk.channel === Channel.data) {
        await onEnd(fromRunner(Ended, chunk?.bytes));
        // A quick command must not wait for this, so it stays for one more client.
        if (Date.now() - openedAt < QUICK_MS) return;
        await noticeLeaving();
        return this.#call.end();
      }
      const stream = chunk.channel === Channel.stdout ? "stdout" : "stderr";
      await onOutput(stream, chunk.bytes);
      from[stream] += chunk.bytes.length;
      acknowledge();
    }
  }

  close(): void {
    this.#closed = true;
    this.#call.cancel();
  }
}
