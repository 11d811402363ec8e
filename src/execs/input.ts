import { Signal } from "../../protocol/async.ts";
import { ATTACH, type ServerMessage } from "../../protocol/attach.ts";
import { SandplaneError } from "../../protocol/errors.ts";
import { newId } from "../../protocol/ids.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { ExecTarget } from "../../protocol/processes.ts";
import type { Caller } from "../access/caller.ts";
import { needsApproval } from "../approvals/gate.ts";
import { RunnerClient } from "../hub/client.ts";
import { addressOf } from "../sandboxes/lookup.ts";
import { Feed } from "./attach/feed.ts";
import { writeStdin } from "./execs.ts";

/** Writes pieces to an exec's stdin, down one call, and resolves once it has taken them all. Its stdin stays open. */
export async function streamStdin(caller: Caller, ref: ExecTarget, pieces: AsyncIterable<Uint8Array>): Promise<void> {
  if (await needsApproval(caller, ref.sandboxId)) {
    for await (const bytes of pieces) await writeStdin(caller, ref, bytes, {});
    return;
  }
  const done = new AbortController();
  const signal = AbortSignal.any([caller.signal, done.signal]);
  const { runnerId, tenantId } = await addressOf(caller, ref.sandboxId);
  const [moved, failed] = [new Signal(), Promise.withResolvers<never>()];
  let [sent, taken] = [0, 0];
  const tell = (message: ServerMessage): void => {
    if (message.type === "stdin_closed") failed.reject(SandplaneError.from(message.error));
    if (message.type === "ack") taken = message.stdin;
    moved.notify();
  };
  const runner = new RunnerClient(caller.env, runnerId, signal, tenantId);
  const feed = new Feed({ runner, ref, writer: newId("rq"), offset: 0, signal, tell, cleared: async () => {} });
  feed.run().then(() => failed.reject(new SandplaneError("disconnected", "the client left")), failed.reject);
  const untilAtMost = async (untaken: number): Promise<void> => {
    while (sent - taken > untaken) await moved.wait();
  };
  const copy = async (): Promise<void> => {
    for await (const bytes of pieces) {
      for (let at = 0; at < bytes.length; at += LIMITS.dataFrameBytes) {
        const part = bytes.subarray(at, at + LIMITS.dataFrameBytes);
        await untilAtMost(ATTACH.windowBytes - part.length);
        feed.push(part);
        sent += part.length;
      }
    }
    await untilAtMost(0);
  };
  await Promise.race([copy(), failed.promise]).finally(() => done.abort());
}
