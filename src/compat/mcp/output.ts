import type { ExecSummary, StreamName } from "../../../protocol/api/execs.ts";
import { concat } from "../../../protocol/bytes.ts";
import type { ExecRef } from "../../../protocol/link.ts";
import type { Caller } from "../../access/caller.ts";
import { OutputReader } from "../../execs/reader.ts";
import { PAGE_BYTES } from "./cut.ts";

/** One page of a stream. There is a summary only if that is all that the exec has written so far. */
export async function readPage(
  caller: Caller,
  ref: ExecRef,
  stream: StreamName,
  offset: number,
  waitMs: number,
): Promise<{ bytes: Uint8Array; summary: ExecSummary | undefined }> {
  const reader = await OutputReader.open(caller, ref, { [stream]: offset }, waitMs > 0);
  const parts: Uint8Array[] = [];
  let [length, stopped] = [0, false];
  const stop = (): void => {
    stopped = true;
    reader.close();
  };
  const timer = waitMs > 0 ? setTimeout(stop, waitMs) : null;
  const summary = await reader
    .copyTo(async (_, bytes) => {
      parts.push(bytes);
      length += bytes.length;
      if (length > PAGE_BYTES) stop();
    })
    .catch((error) => (stopped ? undefined : Promise.reject(error)))
    .finally(() => clearTimeout(timer));
  return { bytes: concat(parts).subarray(0, PAGE_BYTES), summary: stopped ? undefined : summary };
}
