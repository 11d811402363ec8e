import { Writable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { messageOf } from "../../protocol/errors.ts";
import { type ExecEnd, type ExecHandle, hasCode, type StreamName } from "../sdk/index.ts";
import { reportEnd } from "./exit.ts";
import type { Interrupts } from "./interrupts.ts";
import { warn, write } from "./print.ts";

const INPUT_AHEAD_BYTES = 2 * 1024 * 1024;

export function warnDropped(stream: StreamName, offset: number, length: number): void {
  warn(`${length} bytes of ${stream}, from offset ${offset}, are missing: the runner no longer has them`);
}

/** Copies an exec's output to ours until it ends. */
export async function copyOutput(exec: ExecHandle): Promise<ExecEnd> {
  for await (const event of exec.events({ skipDropped: true })) {
    if (event.type === "dropped") warnDropped(event.stream, event.offset, event.length);
    else if (event.type !== "end") await write(event.type, event.bytes);
    else if (event.exec.end) return event.exec.end;
  }
  throw new Error(`the server closed the output of exec ${exec.id} without its end`);
}

async function copyInput(exec: ExecHandle): Promise<void> {
  // Each write is a request, so whatever arrives during one goes together in the next.
  const batches = new Writable({
    highWaterMark: INPUT_AHEAD_BYTES,
    writev(chunks, done) {
      exec.write(Buffer.concat(chunks.map(({ chunk }) => chunk))).then(() => done(), done);
    },
  });
  try {
    await pipeline(process.stdin, batches);
    await exec.closeStdin();
  } catch (error) {
    // A process may close its stdin, or end, without reading it all.
    if (!hasCode(error, "conflict")) throw error;
  }
}

/** Joins an exec to our stdio and signals, and returns its exit code. */
export function foreground(exec: ExecHandle, interrupts: Interrupts, withInput: boolean): Promise<number> {
  return new Promise((resolve, reject) => {
    copyOutput(exec).then(reportEnd).then(resolve, reject);
    if (withInput) copyInput(exec).catch(reject);
    interrupts.first
      .then((signal) => exec.kill(signal))
      .catch((error) => warn(`could not pass the signal on; send it again to give up: ${messageOf(error)}`));
  });
}
