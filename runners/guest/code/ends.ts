import type { RunEnd } from "../../../protocol/api/code.ts";
import type { ExecEnd } from "../../../protocol/api/execs.ts";
import { SandplaneError } from "../../../protocol/errors.ts";
import type { Kernel } from "./kernel.ts";
import type { Driver } from "./languages.ts";

export type Verdict = Pick<RunEnd, "status" | "error">;
export type Stop = "interrupted" | "timed_out";

const STOPS = { interrupted: ["Interrupted", "the run was interrupted"], timed_out: ["TimedOut", "the run timed out"] };
const LOST_STATE = "Its state is lost, and the next run starts a new one";

export function describeEnd(end: ExecEnd): string {
  if (end.reason === "exited") return `exited with ${end.exitCode}`;
  if (end.reason === "signaled") return `was ended by ${end.signal}`;
  if (end.reason === "out_of_memory") return "ran out of memory (limits.memoryMb)";
  return "message" in end ? `failed: ${end.message}` : "was restarted, deleted or killed";
}

export function stopped(status: Stop, traceback = "", killed = false): Verdict {
  const [name = "", what = ""] = STOPS[status];
  const value = killed ? `${what}, and its kernel had to be killed. ${LOST_STATE}` : what;
  return { status, error: { name, value, traceback } };
}

/** Throws if the kernel could not be started at all. */
export function died({ worked, lastWords }: Kernel, end: ExecEnd, { missing }: Driver): Verdict {
  const absent =
    end.reason === "spawn_failed"
      ? end.message.endsWith("no such program")
      : end.reason === "exited" && end.exitCode === 127;
  if (absent && !worked) throw new SandplaneError("not_supported", `this sandbox's image lacks ${missing}`);
  const starved = end.reason === "out_of_memory";
  return {
    status: starved ? "out_of_memory" : "kernel_died",
    error: {
      name: starved ? "OutOfMemory" : "KernelDied",
      value: `the kernel ${describeEnd(end)}. ${LOST_STATE}`,
      traceback: worked ? "" : lastWords,
    },
  };
}
