import type { Encoding, Exec, ExecSummary, Gap, StreamName } from "../../protocol/api/execs.ts";
import { NO_BYTES, partialHead, partialTail, toText } from "../../protocol/bytes.ts";
import { Channel } from "../../protocol/call.ts";
import type { ExecReport, ExecResult } from "../../protocol/link.ts";
import type { Reply } from "../../protocol/peer.ts";
import { isoTime } from "../db/database.ts";
import type { Address } from "../sandboxes/lookup.ts";

export function viewSummary({ id: sandboxId, isolation, fallbackReason }: Address, report: ExecReport): ExecSummary {
  const { id, command, end, startedAt, durationMs, stdoutBytes, stderrBytes } = report;
  return {
    id,
    sandboxId,
    command,
    isolation,
    ...(fallbackReason && { fallbackReason }),
    end,
    startedAt: isoTime(startedAt),
    durationMs,
    stdoutBytes,
    stderrBytes,
  };
}

/** `bytes` is the head followed by the tail. Text leaves out a character that the cut, or a running exec, has split. */
function viewStream(
  { result, output }: Reply<ExecResult>,
  stream: StreamName,
  encoding: Encoding,
): { data: string; gap?: Gap } {
  const bytes = output[Channel[stream]] ?? NO_BYTES;
  const [headLength, missing] = [result.head[stream], result[`${stream}Bytes`] - bytes.length];
  if (encoding === "base64")
    return { data: bytes.toBase64(), ...(missing > 0 && { gap: { offset: headLength, bytes: missing } }) };
  const end = bytes.length - (result.end ? 0 : partialTail(bytes));
  if (missing <= 0) return { data: toText(bytes.subarray(0, end)) };
  const headEnd = headLength - partialTail(bytes.subarray(0, headLength));
  const tailStart = headLength + partialHead(bytes.subarray(headLength));
  return {
    data: toText(bytes.subarray(0, headEnd)) + toText(bytes.subarray(tailStart, end)),
    gap: { offset: headEnd, bytes: missing + tailStart - headEnd },
  };
}

export function viewExec(address: Address, reply: Reply<ExecResult>, encoding: Encoding = "utf8"): Exec {
  const [stdout, stderr] = [viewStream(reply, "stdout", encoding), viewStream(reply, "stderr", encoding)];
  const truncated = Boolean(stdout.gap || stderr.gap);
  return {
    ...viewSummary(address, reply.result),
    ...{ stdout: stdout.data, stderr: stderr.data, truncated },
    ...(truncated && { omitted: { stdout: stdout.gap, stderr: stderr.gap } }),
  };
}
