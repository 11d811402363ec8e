import type { ExecEnd } from "../../../../protocol/api/execs.ts";
import { SandplaneError } from "../../../../protocol/errors.ts";
import type { Ended } from "../../../../protocol/processes.ts";
import type { Follower } from "../../../execs/follower.ts";
import { deadlineExceeded, type Send, type Source } from "../connect.ts";
import { asciiEnvelope, envelope } from "../envelopes.ts";

const KEEP_ALIVE = envelope({ event: { keepalive: {} } });

/** As Go words them, because programs look for these in an error. */
const SIGNAL_WORDS: Record<string, string> = {
  SIGHUP: "hangup",
  SIGINT: "interrupt",
  SIGQUIT: "quit",
  SIGILL: "illegal instruction",
  SIGTRAP: "trace/breakpoint trap",
  SIGABRT: "aborted",
  SIGBUS: "bus error",
  SIGFPE: "floating point exception",
  SIGKILL: "killed",
  SIGUSR1: "user defined signal 1",
  SIGSEGV: "segmentation fault",
  SIGUSR2: "user defined signal 2",
  SIGPIPE: "broken pipe",
  SIGALRM: "alarm clock",
  SIGTERM: "terminated",
};

function signaled(words: string): object {
  return { exitCode: -1, exited: false, status: `signal: ${words}`, error: `signal: ${words}` };
}

/** An end without a status is an error, because the SDKs would read a missing exit code as 0. */
function endEvent(end: ExecEnd): object {
  switch (end.reason) {
    case "exited": {
      const status = `exit status ${end.exitCode}`;
      return { exitCode: end.exitCode, exited: true, status, error: end.exitCode === 0 ? undefined : status };
    }
    case "signaled":
      return signaled(SIGNAL_WORDS[end.signal] ?? end.signal);
    case "killed":
    case "timed_out":
      return signaled("killed");
    case "out_of_memory":
      return signaled("killed (out of memory)");
    default:
      throw new SandplaneError("internal", `the outcome of the process is unknown: ${end.message}`);
  }
}

/** The timeout of the request that started a process is that request's error. Others see a kill. */
export function eventsOf(follower: Follower, started: boolean): Source {
  const { pid, terminal } = follower.begun;
  const finish = async (send: Send, { end, withSandbox }: Ended): Promise<void> => {
    if (withSandbox) throw new SandplaneError("sandbox_stopped", "the sandbox ended while the process ran");
    if (started && end.reason === "timed_out") throw deadlineExceeded();
    await send({ event: { end: endEvent(end) } });
  };
  return {
    keepAlive: KEEP_ALIVE,
    close: () => follower.close(),
    async produce(send) {
      await send({ event: { start: { pid } } });
      await follower.copyTo(
        (stream, bytes) =>
          send(asciiEnvelope(`{"event":{"data":{"${terminal ? "pty" : stream}":"`, bytes.toBase64(), '"}}}')),
        (ended) => finish(send, ended),
      );
    },
  };
}
