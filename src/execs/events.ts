import type { Encoding, ExecEvents, StreamName } from "../../protocol/api/execs.ts";
import { concat, NO_BYTES, partialTail, toBytes, toText } from "../../protocol/bytes.ts";
import { keepEvents, serverEvent, type Write } from "../http/stream.ts";
import type { OutputReader } from "./reader.ts";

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
    write(toBytes(`id: ${at.stdout}:${at.stderr}\n${serverEvent(event, data)}`));
  const sendOutput = async (stream: StreamName, bytes: Uint8Array): Promise<void> => {
    if (bytes.length === 0) return;
    const offset = at[stream];
    at[stream] += bytes.length;
    await send(stream, { offset, data: encoding === "base64" ? bytes.toBase64() : toText(bytes) });
  };

  await keepEvents(write, reader, async () => {
    const summary = await reader.copyTo((stream, fresh) => {
      const bytes = held[stream].length > 0 ? concat([held[stream], fresh]) : fresh;
      const whole = bytes.length - (encoding === "base64" ? 0 : partialTail(bytes));
      held[stream] = bytes.slice(whole);
      return sendOutput(stream, bytes.subarray(0, whole));
    });
    await sendOutput("stdout", held.stdout);
    await sendOutput("stderr", held.stderr);
    await send("end", summary);
  });
}
