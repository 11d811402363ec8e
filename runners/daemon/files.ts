import { z } from "zod";
import { pageOf } from "../../protocol/api/common.ts";
import { withDeadline } from "../../protocol/async.ts";
import { type Call, Channel, relay } from "../../protocol/call.ts";
import { asSandplaneError } from "../../protocol/errors.ts";
import {
  FileEntry,
  FileEvent,
  type IntoSandbox,
  type RunnerFileMethods,
  type UploadRef,
} from "../../protocol/files.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Polled } from "../../protocol/link.ts";
import type { Handlers } from "../../protocol/peer.ts";
import type { Run } from "./run.ts";
import type { Sandboxes } from "./sandboxes.ts";

type Method = keyof RunnerFileMethods;

const FilePage = pageOf(FileEntry);
const FileEvents = z.array(FileEvent);
const MaybeEntry = FileEntry.nullable();
const Nothing = z.null();
const ANNOUNCEMENT = new Uint8Array(1);
const STILL_WORKING = new Error("the guest is still working");

/** A stop would drop an unfinished upload, so each counts as use until its next part is overdue. */
class UploadHolds {
  readonly #releases = new Map<string, () => void>();

  set(run: Run | undefined, { sandboxId, upload, path }: IntoSandbox & UploadRef): void {
    const key = `${sandboxId} ${upload} ${path}`;
    this.#releases.get(key)?.();
    if (!run) return;
    const held = Promise.withResolvers<void>();
    const release = (): void => {
      clearTimeout(timer);
      this.#releases.delete(key);
      held.resolve();
    };
    const timer = setTimeout(release, LIMITS.uploadIdleMs).unref();
    this.#releases.set(key, release);
    void run.use(held.promise);
  }
}

/** Passes file calls to the guest. The daemon itself never opens a path that a user chose. */
export function fileMethods(sandboxes: Sandboxes): Handlers<RunnerFileMethods> {
  const holds = new UploadHolds();

  async function running(id: string, or?: "or paused"): Promise<Run> {
    await sandboxes.find(id)?.settled();
    return sandboxes.running(id, or);
  }

  async function pass(method: Method, params: IntoSandbox, call: Call, or?: "or paused"): Promise<unknown> {
    const { sandboxId, announce, unlessPaused, ...rest } = params;
    const run = await running(sandboxId, unlessPaused ? undefined : or);
    if (announce) await call.send(Channel.data, ANNOUNCEMENT);
    return run.use(relay(call, run.peer.open(method, rest as never)));
  }

  const passing =
    (method: Method, or?: "or paused") =>
    (params: IntoSandbox, call: Call): Promise<null> =>
      pass(method, params, call, or).then(() => null);

  const asking =
    <Result>(method: Method, schema: z.ZodType<Result>, or?: "or paused") =>
    async (params: IntoSandbox, call: Call): Promise<Result> =>
      schema.parse(await pass(method, params, call, or));

  /** For work on a whole tree, which may outlast a call. The guest knows a repeat by its id. */
  const polling =
    <Result>(method: Method, schema: z.ZodType<Result>) =>
    async ({ sandboxId, ...params }: IntoSandbox): Promise<Polled<Result>> => {
      const run = await running(sandboxId);
      try {
        const work = run.use(run.peer.request(method, params as never));
        const { result } = await withDeadline(work, LIMITS.longPollMs, () => STILL_WORKING);
        return { done: true, value: schema.parse(result) };
      } catch (error) {
        if (error === STILL_WORKING) return { done: false };
        throw error;
      }
    };

  return {
    "files.read": passing("files.read", "or paused"),
    "files.watch": passing("files.watch", "or paused"),
    "archive.pack": passing("archive.pack", "or paused"),
    "files.stat": asking("files.stat", FileEntry, "or paused"),
    "files.list": asking("files.list", FilePage, "or paused"),
    "files.addWatcher": passing("files.addWatcher", "or paused"),
    "files.takeEvents": asking("files.takeEvents", FileEvents, "or paused"),
    "files.follow": passing("files.follow", "or paused"),
    "files.removeWatcher": passing("files.removeWatcher", "or paused"),
    "files.write": passing("files.write"),
    "files.mkdir": asking("files.mkdir", MaybeEntry),
    "archive.unpack": passing("archive.unpack"),
    "files.move": polling("files.move", MaybeEntry),
    "files.remove": polling("files.remove", Nothing),
    "files.writePart": async (part, call) => {
      let unfinished = !part.commit;
      try {
        return await passing("files.writePart")(part, call);
      } catch (error) {
        const { code, details } = asSandplaneError(error);
        unfinished = code === "disconnected" || code === "sandbox_paused" || Boolean(details.offset);
        throw error;
      } finally {
        holds.set(unfinished ? sandboxes.find(part.sandboxId)?.run : undefined, part);
      }
    },
    "files.abandon": (upload, call) => {
      holds.set(undefined, upload);
      return passing("files.abandon", "or paused")(upload, call);
    },
  };
}
