import type { ExecEvents, ExecSummary, StreamName } from "../../protocol/api/execs.ts";
import { hasCode, SandplaneError } from "../../protocol/errors.ts";
import { fromBase64 } from "./base64.ts";
import type { CallOptions, Http } from "./http.ts";
import { resume } from "./resume.ts";
import { messagesOf } from "./streams.ts";

export type ExecEvent =
  | { type: StreamName; offset: number; bytes: Uint8Array }
  | { type: "dropped"; stream: StreamName; offset: number; length: number }
  | { type: "end"; exec: ExecSummary };

export interface EventOptions extends CallOptions {
  /** The byte offsets to start from. 0 by default. */
  from?: Partial<Record<StreamName, number>>;
  /** Reports output that the runner no longer has as a `dropped` event, instead of throwing `output_dropped`. */
  skipDropped?: boolean;
}

/** If the error is about output that the runner no longer has, moves `at` past that and returns the event for it. */
export function skipDropped(error: unknown, at: Record<StreamName, number>): ExecEvent | undefined {
  const { stream, firstOffset = 0 } = hasCode(error, "output_dropped") ? error.details : {};
  if (!stream || firstOffset <= at[stream]) return undefined;
  const offset = at[stream];
  at[stream] = firstOffset;
  return { type: "dropped", stream, offset, length: firstOffset - offset };
}

export async function* readEvents(http: Http, path: string, options: EventOptions): AsyncGenerator<ExecEvent, void> {
  const { from, signal } = options;
  const at = { stdout: from?.stdout ?? 0, stderr: from?.stderr ?? 0 };

  async function* read(body: AsyncIterable<Uint8Array>): AsyncGenerator<ExecEvent, boolean> {
    for await (const { event, data } of messagesOf(body)) {
      if (event === "error") throw SandplaneError.from((JSON.parse(data) as ExecEvents["error"]).error);
      if (event === "end") {
        yield { type: "end", exec: JSON.parse(data) };
        return true;
      }
      if (event === "stdout" || event === "stderr") {
        const chunk: ExecEvents[StreamName] = JSON.parse(data);
        const bytes = fromBase64(chunk.data);
        at[event] = chunk.offset + bytes.length;
        yield { type: event, offset: chunk.offset, bytes };
      }
    }
    return false;
  }

  for (;;) {
    try {
      return yield* resume(http, {
        read,
        request: () => ({
          method: "GET",
          path: `${path}/events`,
          query: { encoding: "base64" },
          headers: { "last-event-id": `${at.stdout}:${at.stderr}` },
          signal,
        }),
      });
    } catch (error) {
      const dropped = options.skipDropped ? skipDropped(error, at) : undefined;
      if (!dropped) throw error;
      yield dropped;
    }
  }
}
