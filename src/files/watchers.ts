import { SandplaneError } from "../../protocol/errors.ts";
import { FileEvent } from "../../protocol/files.ts";
import { newId } from "../../protocol/ids.ts";
import type { RunnerMethods } from "../../protocol/link.ts";
import type { Caller } from "../access/caller.ts";
import { RunnerClient } from "../hub/client.ts";
import { addressOf } from "../sandboxes/lookup.ts";
import { FileStream } from "./stream.ts";
import { linesOf } from "./watch.ts";

export interface EventSource {
  /** Ends only with an error. */
  events(): AsyncGenerator<FileEvent[]>;
  close(): void;
}

/** A watch that misses nothing across a cut link, because the guest holds its events meanwhile. */
export async function followFolder(
  caller: Caller,
  folder: Omit<RunnerMethods["files.addWatcher"]["params"], "watcherId">,
): Promise<EventSource> {
  const { sandboxId } = folder;
  const watcher = { ...folder, watcherId: newId("rq") };
  const stream = await FileStream.open(caller, "files.follow", watcher);

  async function* events(): AsyncGenerator<FileEvent[]> {
    for (let seen = 0; ; ) {
      try {
        for await (const lines of linesOf(stream.call)) {
          seen += lines.length;
          yield lines.map((line) => FileEvent.parse(line));
        }
        throw new SandplaneError("conflict", "the watcher was removed");
      } catch (error) {
        await stream.resume(error, { ...watcher, seen });
      }
    }
  }

  /** It would end by itself, but until then it counts against the limit. This must not wake the sandbox. */
  async function remove(): Promise<void> {
    const { runnerId, tenantId } = await addressOf(caller, sandboxId);
    const params = { sandboxId, watcherId: watcher.watcherId, changeId: newId("rq") };
    await new RunnerClient(caller.env, runnerId, undefined, tenantId).attempt("files.removeWatcher", params);
  }

  let removal: Promise<void> | undefined;
  const close = (): void => {
    stream.close();
    removal ??= remove();
    caller.waitUntil(removal);
  };
  return { events, close };
}
