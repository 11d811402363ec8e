import type { z } from "zod";
import type { ReadHeaders } from "../../protocol/api/files.ts";
import { NO_BYTES, toText } from "../../protocol/bytes.ts";
import { Channel } from "../../protocol/call.ts";
import { hasCode } from "../../protocol/errors.ts";
import { type Acting, FileHead, type FileRead, type IntoSandbox } from "../../protocol/files.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Caller } from "../access/caller.ts";
import { BYTES } from "../http/route.ts";
import { RAW_HEADERS, streamResponse, type Write } from "../http/stream.ts";
import { applyFileRules } from "../policy/policy.ts";
import { inSandbox } from "../sandboxes/start.ts";
import { parseRange, parseTags } from "./range.ts";
import { FileStream } from "./stream.ts";

type Read = FileRead & IntoSandbox & Acting;

/** A read up to this size comes back in the hub's one answer. A larger one streams. */
const INLINE_READ_BYTES = LIMITS.dataFrameBytes;

const headOf = (bytes = NO_BYTES): FileHead => FileHead.parse(JSON.parse(toText(bytes)));

function answerFor({ etag, size, start, length, partial }: FileHead): {
  status: number;
  headers: Record<string, string>;
} {
  const headers = {
    ...RAW_HEADERS,
    etag,
    "accept-ranges": "bytes",
    "content-type": BYTES,
    "content-length": String(length),
    ...(partial && { "content-range": `bytes ${start}-${start + length - 1}/${size}` }),
  };
  return { status: partial ? 206 : 200, headers };
}

/** Reads on from where a cut link left off, as long as the file is still the same. */
async function copy(stream: FileStream<"files.read">, read: Read, head: FileHead, write: Write): Promise<void> {
  const last = head.start + head.length - 1;
  let first = head.start;
  try {
    for await (const { bytes } of stream.call) {
      await write(bytes);
      first += bytes.length;
    }
  } catch (error) {
    if (first > last) return;
    await stream.resume(error, { ...read, range: { first, last }, ifMatch: [head.etag], ifRange: undefined });
    await copy(stream, read, { ...head, start: first, length: last - first + 1 }, write);
  }
}

async function answer(caller: Caller, read: Read, headOnly: boolean): Promise<Response> {
  const { output } = await inSandbox(caller, read.sandboxId, (runner, { rules }) =>
    runner.request("files.read", { ...applyFileRules(rules, read), atMost: headOnly ? 0 : INLINE_READ_BYTES }),
  );
  const found = headOf(output[Channel.stdout]);
  if (headOnly) return new Response(null, answerFor(found));
  if (found.length <= INLINE_READ_BYTES) return new Response(output[Channel.data], answerFor(found));
  // The stream has a head of its own, because a file such as a log may have changed since.
  const stream = await FileStream.open(caller, "files.read", read);
  const head = headOf(stream.first);
  const { status, headers } = answerFor(head);
  return streamResponse(caller, headers, stream, (write) => copy(stream, read, head, write), status);
}

export async function readFile(
  caller: Caller,
  file: IntoSandbox & Acting & { path: string },
  headers: z.infer<typeof ReadHeaders>,
  headOnly: boolean,
): Promise<Response> {
  const conditions = { ifMatch: parseTags(headers["if-match"]), ifRange: headers["if-range"] };
  try {
    return await answer(caller, { ...file, ...conditions, range: parseRange(headers.range) }, headOnly);
  } catch (error) {
    if (!hasCode(error, "range_not_satisfiable")) throw error;
    const size = Number(error.details.offset);
    return Response.json({ error }, { status: error.status, headers: { "content-range": `bytes */${size}` } });
  }
}
