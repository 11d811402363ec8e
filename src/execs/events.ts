import type { Encoding, ExecEvents, StreamName } from "../../protocol/api/execs.ts";
import { concat, NO_BYTES, partialTail, toBytes, toText } from "../../protocol/bytes.ts";
import { disclose } from "../db/database.ts";
import type { Write } from "../http/stream.ts";
import type { OutputReader } from "./reader.ts";

const KEEP_ALIVE_MS = 15_000;
const KEEP_ALIVE = toBytes(": keep-alive\n\n");

export function offsetsOf(lastEventId = "0:0"): Record<StreamName, number> {
  const [stdout = 0, stderr = 0] = lastEventId.split(":").map(Number);
  return { stdout, stderr };
}

/** Writes output as server-sent events, and then the end. An event of text holds only whole characters. */
export async function writeEvents(
  reader: OutputReader,
  at: Record<StreamName, number>,
  encoding: Encoding,
  write: Write,
): Promise<void> {
  const held = { stdout: NO_BYTES, stderr: NO_BYTES };
  const send = <Name extends keyof ExecEvents>(event: Name, data: ExecEvents[Name]): Promise<void> =>
    write(toBytes(`event: ${event}\nid: ${at.stdout}:${at.stderr}\ndata: ${JSON.stringify(data)}\n\n`));
  const sendOutput = async (stream: StreamName, bytes: Uint8Array): Promise<void> => {
    if (bytes.length === 0) return;
    const offset = at[stream];
    at[stream] += bytes.length;
    await send(stream, { offset, data: encoding === "base64" ? bytes.toBase64() : toText(bytes) });
  };

  const keepAlive = setInterval(() => write(KEEP_ALIVE).catch(() => reader.close()), KEEP_ALIVE_MS);
  try {
    const summary = await reader.copyTo((stream, fresh) => {
      const bytes = held[stream].length > 0 ? concat([held[stream], fresh]) : fresh;
      const whole = bytes.length - (encoding === "base64" ? 0 : partialTail(bytes));
      held[stream] = bytes.slice(whole);
      return sendOutput(stream, bytes.subarray(0, whole));
    });
    await sendOutput("stdout", held.stdout);
    await sendOutput("stderr", held.stderr);
    await send("end", summary);
  } catch (error) {
    // If it is the client that has gone, this write fails first, and nothing is logged.
    await write(KEEP_ALIVE);
    await send("error", { error: disclose(error).toJSON() });
  } finally {
    clearInterval(keepAlive);
  }
}
