import type { CreateRun } from "../../../../protocol/api/code.ts";
import { SandplaneError } from "../../../../protocol/errors.ts";
import { newId } from "../../../../protocol/ids.ts";
import type { Caller } from "../../../access/caller.ts";
import { RunDecoder } from "../../../code/events.ts";
import { interruptRun, openRun, startRun } from "../../../code/runs.ts";
import { disclose } from "../../../db/database.ts";
import { streamResponse } from "../../../http/stream.ts";
import { autoResuming } from "../api/away.ts";
import { endingOf, linesOf, messagesOf } from "./lines.ts";

/** Only a write shows that the client has left. */
const KEEP_ALIVE_MS = 1000;

/** The SDK's timeout only drops the connection, so a run that has lost its client is interrupted. */
export async function execute(caller: Caller, sandboxId: string, request: CreateRun): Promise<Response> {
  // One id for both tries, so that one approval covers them.
  const ref = { sandboxId, id: newId("ex") };
  await autoResuming(caller, sandboxId, () => startRun(caller, sandboxId, { ...request, id: ref.id }));
  const interrupt = (): void =>
    caller.waitUntil(interruptRun({ ...caller, signal: new AbortController().signal }, ref));
  const reader = await openRun(caller, ref).catch((error) => {
    interrupt();
    throw error;
  });
  // The answer waits for the first event, so that a context that is not there gets its status.
  const accepted = Promise.withResolvers<void>();
  const response = streamResponse(caller, { "content-type": "application/x-ndjson" }, reader, async (write) => {
    let begun = false;
    const send = (messages: object[]): Promise<void> => write(linesOf(messages));
    const keepAlive = setInterval(() => send([{ type: "keepalive" }]).catch(() => reader.close()), KEEP_ALIVE_MS);
    const decoder = new RunDecoder((event) => {
      // No kernel told this end, so the sandbox has gone. The SDK learns of that from a cut connection.
      if (event.type === "end" && event.status === "kernel_died" && event.executionCount === null)
        throw new SandplaneError("sandbox_stopped", "the sandbox ended during the run");
      begun = true;
      accepted.resolve();
      return send(event.type === "accepted" ? [{ type: "keepalive" }] : messagesOf(event));
    });
    try {
      await decoder.readAll(reader);
    } catch (cause) {
      interrupt();
      if (!begun) return accepted.reject(cause);
      // If it is the client that has gone, this write fails first, and nothing is logged.
      await send([{ type: "keepalive" }]);
      const { code, message } = disclose(cause);
      if (code !== "not_supported" && code !== "not_found") throw cause;
      await send(endingOf({ name: "KernelUnavailable", value: message, traceback: "" }));
    } finally {
      clearInterval(keepAlive);
    }
  });
  await accepted.promise;
  return response;
}
