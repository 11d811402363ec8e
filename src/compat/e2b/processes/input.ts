import type { z } from "zod";
import { NO_BYTES } from "../../../../protocol/bytes.ts";
import { hasCode, SandplaneError } from "../../../../protocol/errors.ts";
import { writeStdin } from "../../../execs/execs.ts";
import { streamStdin } from "../../../execs/input.ts";
import { findProcess } from "../../../execs/processes.ts";
import { fromBase64 } from "../../../http/parse.ts";
import { autoResuming } from "../api/away.ts";
import type { RpcInput } from "../connect.ts";
import type { Input, Selected, SendInput, StreamInput } from "./messages.ts";
import { refOf } from "./selector.ts";

const bytesOf = (input: Input): Uint8Array => fromBase64("pty" in input ? input.pty : input.stdin, "input");
const isClosed = (error: unknown): boolean => hasCode(error, "conflict") && error.message.startsWith("stdin is closed");

/** The native message names a native option. */
function reworded(error: unknown): never {
  throw isClosed(error) ? new SandplaneError("conflict", "stdin not enabled or closed") : error;
}

export function sendInput(request: RpcInput<z.output<typeof SendInput>>): Promise<void> {
  const { process, input } = request.message;
  const ref = { ...refOf(request, process), terminal: "pty" in input };
  return writeStdin(request.caller, ref, bytesOf(input), {}).catch(reworded);
}

export async function closeStdin(request: RpcInput<z.output<typeof Selected>>): Promise<void> {
  const ref = { ...refOf(request, request.message.process), terminal: false };
  await writeStdin(request.caller, ref, NO_BYTES, { close: true }).catch((error) => {
    if (!isClosed(error)) throw error;
  });
}

export async function streamInput(request: RpcInput<AsyncGenerator<z.output<typeof StreamInput>>>): Promise<void> {
  const messages = request.message;
  const process = (await messages.next()).value?.start?.process;
  if (!process) throw new SandplaneError("invalid", "the first message must name the process");
  const ref = refOf(request, process);
  // It finds the process, or resumes its sandbox, before any input is at stake.
  await autoResuming(request.caller, ref.sandboxId, () => findProcess(request.caller, ref));
  const next = async (): Promise<Input | undefined> => {
    for (;;) {
      const { value, done } = await messages.next();
      if (done || value.data) return value?.data?.input;
      if (value.start) throw new SandplaneError("invalid", "a stream is for one process");
    }
  };
  const first = await next();
  if (!first) return;
  const terminal = "pty" in first;
  async function* pieces(): AsyncGenerator<Uint8Array> {
    for (let input = first; input; input = await next()) {
      if ("pty" in input !== terminal) throw new SandplaneError("invalid", "a stream is for stdin or for a terminal");
      yield bytesOf(input);
    }
  }
  await streamStdin(request.caller, { ...ref, terminal }, pieces()).catch(reworded);
}
