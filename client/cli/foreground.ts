import { messageOf } from "../../protocol/errors.ts";
import type { Attachment, ExecEnd, ExecEvent, ExecHandle, SignalName, StreamName } from "../sdk/index.ts";
import { reportEnd } from "./exit.ts";
import type { Interrupts } from "./interrupts.ts";
import { warn, write } from "./print.ts";

/** Unlike an interrupt, these never mean that the user has given up. */
const PASSED_ON = ["SIGQUIT", "SIGUSR1", "SIGUSR2"] as const;

export function warnDropped(stream: StreamName, offset: number, length: number): void {
  warn(`${length} bytes of ${stream}, from offset ${offset}, are missing: the runner no longer has them`);
}

export async function copyEvents(events: AsyncIterable<ExecEvent>): Promise<ExecEnd> {
  for await (const event of events) {
    if (event.type === "dropped") warnDropped(event.stream, event.offset, event.length);
    else if (event.type !== "end") await write(event.type, event.bytes);
    else if (event.exec.end) return event.exec.end;
  }
  throw new Error("the server closed the output without the command's end");
}

/** Copies an exec's output to ours until it ends. */
export function copyOutput(exec: ExecHandle): Promise<ExecEnd> {
  return copyEvents(exec.events({ skipDropped: true }));
}

async function copyInput(attachment: Attachment): Promise<void> {
  // A process may close its stdin, or end, without reading it all. Any other failure also ends the output.
  const refused = (): true => true;
  for await (const bytes of process.stdin) if (await attachment.write(bytes).catch(refused)) return;
  await attachment.closeStdin().catch(refused);
}

/** Joins an exec to our stdio and signals, and returns its exit code. Nothing of ours goes to stdout. */
export function foreground(exec: ExecHandle, interrupts: Interrupts, withInput: boolean): Promise<number> {
  const attachment = withInput ? exec.attach({ skipDropped: true }) : undefined;
  const pass = (signal: SignalName, hint = ""): Promise<void> =>
    (attachment ?? exec).kill(signal).catch((error) => warn(`could not pass ${signal} on${hint}: ${messageOf(error)}`));
  void interrupts.first.then((signal) => pass(signal, "; send it again to give up"));
  for (const signal of PASSED_ON) process.on(signal, () => pass(signal));
  return new Promise((resolve, reject) => {
    (attachment ? copyEvents(attachment) : copyOutput(exec)).then(reportEnd).then(resolve, reject);
    if (attachment) copyInput(attachment).catch(reject);
  });
}
