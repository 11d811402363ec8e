import type { FileChange } from "../../protocol/api/files.ts";
import { type ErrorBody, SandplaneError } from "../../protocol/errors.ts";
import type { ApiRequest, CallOptions, Http } from "./http.ts";
import { resume } from "./resume.ts";
import { messagesOf } from "./streams.ts";

export interface WatchOptions extends CallOptions {
  /** Also the folders beneath it, including new ones. */
  recursive?: boolean | undefined;
}

/** Resolves once the watch is in place, so that no later change is missed. */
export async function watch(http: Http, request: ApiRequest): Promise<AsyncGenerator<FileChange, void>> {
  const changes = resume<FileChange>(http, {
    request: () => request,
    async *read(body) {
      for await (const { event, data } of messagesOf(body)) {
        if (event === "error") throw SandplaneError.from((JSON.parse(data) as { error: ErrorBody }).error);
        if (event === "change") yield JSON.parse(data);
        // What happened before this connection was not seen.
        if (event === "ready") yield { type: "overflow", path: JSON.parse(data).path };
      }
      return false;
    },
  });
  await changes.next();
  return changes;
}
