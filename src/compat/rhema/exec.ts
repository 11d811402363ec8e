import type { Exec, ExecEnd } from "../../../protocol/api/execs.ts";
import { partialHead, toText } from "../../../protocol/bytes.ts";
import { SandplaneError } from "../../../protocol/errors.ts";
import { newId } from "../../../protocol/ids.ts";
import type { Caller } from "../../access/caller.ts";
import { getExec, startExec } from "../../execs/execs.ts";
import { addressOf } from "../../sandboxes/lookup.ts";

const TAIL_BYTES = 50 * 1024;
const KILLED = 137;

/** Nobody is there to answer a prompt. */
const ENV = {
  GIT_TERMINAL_PROMPT: "0",
  PAGER: "cat",
  GIT_PAGER: "cat",
  GIT_EDITOR: "false",
  DEBIAN_FRONTEND: "noninteractive",
};

/** In Linux's order, from 1. */
const SIGNALS =
  "HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT CHLD CONT STOP TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS";

function exitCodeOf(end: ExecEnd): number {
  if (end.reason === "exited") return end.exitCode;
  if (end.reason === "spawn_failed") throw new SandplaneError("invalid", `the command could not start: ${end.message}`);
  if (end.reason === "lost") throw new SandplaneError("disconnected", `the command's end is unknown: ${end.message}`);
  if (end.reason !== "signaled") return KILLED;
  const name = end.signal.slice(3);
  return 128 + (Number(name) || SIGNALS.split(" ").indexOf(name) + 1);
}

function tailOf(base64: string): string {
  const bytes = Uint8Array.fromBase64(base64);
  if (bytes.length <= TAIL_BYTES) return toText(bytes);
  const tail = bytes.subarray(-TAIL_BYTES);
  return toText(tail.subarray(partialHead(tail)));
}

export async function runCommand(
  caller: Caller,
  sandboxId: string,
  request: { command: string; cwd: string; timeoutMs: number | undefined },
): Promise<object> {
  const [id, encoding] = [newId("ex"), "base64" as const];
  caller.note?.({ target: id });
  // Past the profile's longest wait, it is started and then waited for, as a native client would have to.
  const wait = (request.timeoutMs ?? 0) <= (await addressOf(caller, sandboxId)).rules.longestWaitMs;
  const started = await startExec(caller, sandboxId, { ...request, id, env: ENV, encoding, wait });
  const { end, stdout, stderr } = wait
    ? (started as Exec)
    : await getExec(caller, { sandboxId, id }, { wait: true, encoding });
  if (!end) throw new SandplaneError("disconnected", "the client left");
  return {
    exit_code: exitCodeOf(end),
    stdout: tailOf(stdout),
    stderr: tailOf(stderr),
    timed_out: end.reason === "timed_out",
  };
}
