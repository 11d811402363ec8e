import { FileChange } from "../../protocol/api/files.ts";
import { concat, NO_BYTES, toBytes, toText } from "../../protocol/bytes.ts";
import type { Call } from "../../protocol/call.ts";
import { SandplaneError } from "../../protocol/errors.ts";
import type { RunnerFileMethods } from "../../protocol/files.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { absolute } from "../../protocol/paths.ts";
import type { Caller } from "../access/caller.ts";
import { EVENTS } from "../http/route.ts";
import { keepEvents, serverEvent, streamResponse, type Write } from "../http/stream.ts";
import { FileStream } from "./stream.ts";

const NEWLINE = 0x0a;

/** The values of a call that sends lines of JSON, as many at a time as have come. */
export async function* linesOf(call: Call): AsyncGenerator<unknown[]> {
  let unfinished = NO_BYTES;
  for await (const chunk of call) {
    const bytes = concat([unfinished, chunk.bytes]);
    const end = bytes.lastIndexOf(NEWLINE) + 1;
    unfinished = bytes.slice(end);
    if (unfinished.length > LIMITS.dataFrameBytes) throw new SandplaneError("internal", "a change is too long");
    const lines = toText(bytes.subarray(0, end)).split("\n").slice(0, -1);
    yield lines.map((line) => JSON.parse(line));
  }
}

async function copyChanges(call: Call, write: Write): Promise<void> {
  for await (const lines of linesOf(call))
    await write(toBytes(lines.map((line) => serverEvent("change", FileChange.parse(line))).join("")));
}

export async function watchFiles(caller: Caller, watch: RunnerFileMethods["files.watch"]["params"]): Promise<Response> {
  const stream = await FileStream.open(caller, "files.watch", watch);
  const path = absolute(watch.path);

  async function follow(write: Write): Promise<void> {
    await write(toBytes(serverEvent("ready", { path })));
    for (;;) {
      try {
        return await copyChanges(stream.call, write);
      } catch (error) {
        await stream.resume(error, watch);
        await write(toBytes(serverEvent("change", { type: "overflow", path } satisfies FileChange)));
      }
    }
  }

  return streamResponse(caller, { "content-type": EVENTS }, stream, (write) =>
    keepEvents(write, stream, () => follow(write)),
  );
}
