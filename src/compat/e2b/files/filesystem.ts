// The service `filesystem.Filesystem`.
import { z } from "zod";
import { concat } from "../../../../protocol/bytes.ts";
import { SandplaneError } from "../../../../protocol/errors.ts";
import { newId } from "../../../../protocol/ids.ts";
import { detailsOf } from "../../../audit/details.ts";
import { ask, changeTree, listTree, makeFolder } from "../../../files/files.ts";
import { followFolder } from "../../../files/watchers.ts";
import type { DoorRoute } from "../../door.ts";
import { type ConnectCode, ConnectError, type Rpc, serverStream, unary } from "../connect.ts";
import { envelope } from "../envelopes.ts";
import { actingIn, fileAt, resolvePath } from "./paths.ts";
import { viewEntry, viewEvent } from "./view.ts";

const Text = z.string().default("");
const Flag = z.boolean().optional();
const AtPath = z.object({ path: Text });
const Listing = AtPath.extend({ depth: z.coerce.number().int().min(0).default(0) });
const Move = z.object({ source: Text, destination: Text });
/** Protobuf's JSON takes a field under either name. */
const Watch = AtPath.extend({ recursive: Flag, includeEntry: Flag, include_entry: Flag }).transform((watch) => ({
  path: watch.path,
  options: { recursive: watch.recursive ?? false, details: watch.includeEntry ?? watch.include_entry },
}));
const WatcherId = z.string().max(64).optional();
const Watcher = z
  .object({ watcherId: WatcherId, watcher_id: WatcherId })
  .transform((watcher) => watcher.watcherId ?? watcher.watcher_id ?? "");

function rpc<Schema extends z.ZodType>(
  name: string,
  action: string,
  kind: Rpc<Schema>["kind"],
  request: Schema,
): Rpc<Schema> {
  return { path: `/filesystem.Filesystem/${name}`, action, kind, scope: kind === "change" ? "write" : "read", request };
}

const errnoOf = (error: unknown): string | undefined =>
  error instanceof SandplaneError ? error.details.errno : undefined;

/** What to answer where the path has a file in a folder's place. */
function ifNotFolder(code: ConnectCode, message: string): (error: unknown) => never {
  return (error) => {
    throw errnoOf(error) === "ENOTDIR" ? new ConnectError(code, "conflict", message) : error;
  };
}

const needingFolder = (path: string): ((error: unknown) => never) =>
  ifNotFolder("invalid_argument", `path is not a directory: ${path}`);

export const filesystemRoutes: DoorRoute[] = [
  unary(rpc("Stat", "files.stat", "read", AtPath), async (input) => {
    const file = { ...fileAt(input, input.message.path), details: true };
    const missing = ifNotFolder("not_found", `file not found: ${file.path}`);
    return { entry: viewEntry(await ask(input.caller, "files.stat", file).catch(missing)) };
  }),
  unary(rpc("ListDir", "files.list", "read", Listing), async (input) => {
    const listing = { ...fileAt(input, input.message.path), depth: input.message.depth || 1, details: true };
    return { entries: (await listTree(input.caller, listing).catch(needingFolder(listing.path))).map(viewEntry) };
  }),
  unary(rpc("MakeDir", "files.mkdir", "change", AtPath), async (input) => {
    const folder = { ...fileAt(input, input.message.path), details: true, changeId: newId("rq") };
    const taken = ifNotFolder("invalid_argument", `path already exists but it is not a directory: ${folder.path}`);
    const entry = await makeFolder(input.caller, folder).catch(taken);
    if (!entry) throw new ConnectError("already_exists", "conflict", `directory already exists: ${folder.path}`);
    return { entry: viewEntry(entry) };
  }),
  unary(rpc("Move", "files.move", "change", Move), async ({ caller, sandboxId, user, message }) => {
    const paths = { from: resolvePath(message.source, user), to: resolvePath(message.destination, user) };
    caller.note?.({ details: detailsOf({ ...paths, user }) });
    const move = { ...actingIn(sandboxId, user), ...paths, overwrite: true, details: true, changeId: newId("rq") };
    const entry = await changeTree(caller, "files.move", move);
    return { entry: entry && viewEntry(entry) };
  }),
  unary(rpc("Remove", "files.remove", "change", AtPath), async (input) => {
    // It would otherwise stand for the home folder.
    if (!input.message.path) throw new SandplaneError("invalid", "path: must not be empty");
    const file = { ...fileAt(input, input.message.path), recursive: true, changeId: newId("rq") };
    await changeTree(input.caller, "files.remove", file).catch((error) => {
      if (errnoOf(error) !== "ENOENT") throw error;
    });
  }),
  serverStream(rpc("WatchDir", "files.watch", "read", Watch), async (input) => {
    const folder = { ...fileAt(input, input.message.path), ...input.message.options };
    const { events, close } = await followFolder(input.caller, folder).catch(needingFolder(folder.path));
    return {
      keepAlive: { keepalive: {} },
      close,
      async produce(send) {
        await send({ start: {} });

        for await (const batch of events())
          await send(concat(batch.map((event) => envelope({ filesystem: viewEvent(event) }))));
      },
    };
  }),
  unary(rpc("CreateWatcher", "files.watch", "read", Watch), async (input) => {
    const watcher = { ...fileAt(input, input.message.path), ...input.message.options, watcherId: newId("rq") };
    await ask(input.caller, "files.addWatcher", watcher).catch(needingFolder(watcher.path));
    return { watcherId: watcher.watcherId };
  }),
  unary(rpc("GetWatcherEvents", "files.watch", "look", Watcher), async ({ caller, sandboxId, message: watcherId }) => {
    const events = await ask(caller, "files.takeEvents", { sandboxId, watcherId, changeId: newId("rq") });
    return { events: events.map(viewEvent) };
  }),
  unary(rpc("RemoveWatcher", "files.watch", "look", Watcher), async ({ caller, sandboxId, message: watcherId }) => {
    await ask(caller, "files.removeWatcher", { sandboxId, watcherId, changeId: newId("rq") });
  }),
];
