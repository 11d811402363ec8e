import { constants } from "node:os";
import { messageOf, SandplaneError } from "../../protocol/errors.ts";
import type { ExecEnd } from "../sdk/index.ts";
import { warn } from "./print.ts";

/** As with timeout(1), so that scripts can tell our failures from most commands' own. */
export const OWN_FAILURE = 125;

const CLEAN_UP_MS = 15_000;

export function signalCode(signal: string): number {
  const number = constants.signals[signal as NodeJS.Signals] ?? Number(/^SIG(\d+)$/.exec(signal)?.[1] ?? 0);
  return 128 + number;
}

/** Returns the exit code for an exec's end, and says on stderr what the code alone cannot. */
export function reportEnd(end: ExecEnd): number {
  const say = (message: string, code: number): number => {
    warn(message);
    return code;
  };
  switch (end.reason) {
    case "exited":
      return end.exitCode;
    case "signaled":
      return signalCode(end.signal);
    case "timed_out":
      return say("the command timed out", 124);
    case "killed":
      return say("the command was killed", signalCode("SIGKILL"));
    case "out_of_memory":
      return say("the command ran out of memory", signalCode("SIGKILL"));
    case "spawn_failed":
      return say(`the command could not start: ${end.message}`, 127);
    case "lost":
      return say(`the command's end is unknown: ${end.message}`, OWN_FAILURE);
  }
}

export function isClosedPipe(error: unknown): boolean {
  const { code, syscall } = (error ?? {}) as NodeJS.ErrnoException;
  // Node and other parents give their children sockets as pipes, and a closed socket may report a reset.
  return syscall === "write" && (code === "EPIPE" || code === "ECONNRESET");
}

/** Returns the exit code for an error of our own, and prints it. */
export function reportError(error: unknown): number {
  // The reader has all that it wants, as with `| head`.
  if (isClosedPipe(error)) return signalCode("SIGPIPE");
  const message = error instanceof SandplaneError ? `${error.message} (${error.code})` : messageOf(error);
  for (const line of message.split("\n")) warn(line);
  return OWN_FAILURE;
}

/** Goes on after a failure, and fails at the end. */
export async function eachOf<Item>(items: Item[], work: (item: Item) => Promise<unknown>): Promise<void> {
  for (const item of items) {
    try {
      await work(item);
    } catch (error) {
      process.exitCode = reportError(error);
    }
  }
}

/** Tries for a while, and only warns of a failure, which must not hide why we are ending. */
export async function cleanUp(what: string, work: (signal: AbortSignal) => Promise<void> | undefined): Promise<void> {
  await work(AbortSignal.timeout(CLEAN_UP_MS))?.catch((error) => warn(`could not ${what}: ${messageOf(error)}`));
}
