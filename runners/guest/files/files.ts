import type { Call } from "../../../protocol/call.ts";
import type { Acting, FileMethods, FileWrite } from "../../../protocol/files.ts";
import type { Handlers } from "../../../protocol/peer.ts";
import type { GuestContext } from "../context.ts";
import { actorFor } from "./actor.ts";
import { makeFolders, moveFile, removeFile } from "./change.ts";
import { Draft } from "./draft.ts";
import { statFile } from "./info.ts";
import { listFolder } from "./list.ts";
import { readFile } from "./read.ts";
import { Recent } from "./recent.ts";
import { inSlices } from "./steps.ts";
import { Uploads } from "./uploads.ts";
import { Watchers } from "./watchers.ts";

const done = (work: Promise<unknown>): Promise<null> => work.then(() => null);

export function fileHandlers(context: GuestContext): Handlers<FileMethods> {
  const { freezer } = context;
  const uploads = new Uploads(context);
  const watchers = new Watchers();
  const changes = new Recent<Promise<unknown>>();

  /** A repeat shares the outcome of a change that is under way or has succeeded, and tries a failed one again. */
  function once<Outcome>({ changeId }: { changeId?: string }, change: () => Promise<Outcome>): Promise<Outcome> {
    if (changeId === undefined) return change();
    const outcome = changes.get(changeId)?.catch(change) ?? change();
    changes.set(changeId, outcome);
    return outcome as Promise<Outcome>;
  }

  async function write(file: FileWrite & Acting, call: Call): Promise<void> {
    const draft = await Draft.begin(context, file, actorFor(file));
    try {
      if (file.metadata) draft.setMetadata(file.metadata);
      for await (const { bytes } of call) await draft.append(bytes);
      await draft.commit(file.mode, () => !call.closed);
    } finally {
      await draft.close();
    }
  }

  return {
    "files.read": (read, call) => done(readFile(read, call, actorFor(read))),
    "files.stat": (file) => actorFor(file)(() => statFile(file.path, file.details)),
    "files.list": (listing) => inSlices(listFolder(listing), undefined, false, actorFor(listing)),
    "files.write": (file, call) => done(once(file, () => write(file, call))),
    "files.writePart": (part, call) => done(uploads.write(part, call)),
    "files.abandon": (upload) => done(uploads.abandon(upload)),
    "files.mkdir": async (folder) => {
      const as = actorFor(folder);
      const made = await once(folder, () => freezer.whenThawed(() => as(() => makeFolders(folder.path))));
      return made && folder.details ? as(() => statFile(folder.path, true)) : null;
    },
    "files.move": async (move) => {
      const as = actorFor(move);
      await once(move, () => moveFile(move.from, move.to, move.overwrite, freezer, as));
      return move.details ? as(() => statFile(move.to, true)) : null;
    },
    "files.remove": (file) =>
      done(once(file, () => inSlices(removeFile(file.path, file.recursive), freezer, false, actorFor(file)))),
    "files.watch": (watch, call) => done(watchers.watch(watch, actorFor(watch), call)),
    "files.addWatcher": (spec) => done(watchers.add(spec, actorFor(spec))),
    "files.takeEvents": ({ watcherId, changeId }) => watchers.find(watcherId).take(changeId),
    "files.follow": async (spec, call) => {
      if (spec.seen === undefined) await watchers.add(spec, actorFor(spec));
      return done(watchers.find(spec.watcherId).follow(spec.seen ?? 0, call));
    },
    "files.removeWatcher": (watcher) => done(once(watcher, async () => watchers.find(watcher.watcherId).close())),
  };
}
