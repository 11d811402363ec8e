import type { Change } from "../../protocol/api/changes.ts";
import { type ErrorBody, SandplaneError } from "../../protocol/errors.ts";
import type { CallOptions, Http } from "./http.ts";
import { type Resumable, resume } from "./resume.ts";
import { messagesOf } from "./streams.ts";

/** `reset` comes first, and again whenever changes may have been missed: read everything anew. */
export type PlaneEvent = Change | { kind: "reset"; id: null; sandboxId: null; state: null };

export async function* followChanges(http: Http, { signal }: CallOptions): AsyncGenerator<PlaneEvent, void> {
  const headers: Record<string, string> = {};
  const stream: Resumable<PlaneEvent> = {
    request: () => ({ method: "GET", path: "/events", headers, signal }),
    async *read(body) {
      for await (const { event, id, data } of messagesOf(body)) {
        if (event === "error") throw SandplaneError.from((JSON.parse(data) as { error: ErrorBody }).error);
        if (event === "end") return true;
        if (id) headers["last-event-id"] = id;
        if (event === "change") yield JSON.parse(data);
        if (event === "reset") yield { kind: "reset", id: null, sandboxId: null, state: null };
      }
      return false;
    },
  };
  // The server ends each stream after a while. That is no failure, so it needs no retry.
  for (;;) yield* resume(http, stream);
}
