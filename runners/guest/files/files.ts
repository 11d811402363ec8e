import { closeSync } from "node:fs";
import type { Call } from "../../../protocol/call.ts";
import { SandplaneError } from "../../../protocol/errors.ts";
import type { FileMethods } from "../../../protocol/files.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import type { Handlers } from "../../../protocol/peer.ts";
import type { GuestContext } from "../context.ts";
import { asUser } from "../user.ts";
import { moveFile, removeFile } from "./change.ts";
import { Draft } from "./draft.ts";
import { listFolder, statFile } from "./info.ts";
import { ensureFolder, fullPath } from "./paths.ts";
import { readFile } from "./read.ts";
import { Recent } from "./recent.ts";
import { inSlices } from "./steps.ts";
import { Uploads } from "./uploads.ts";
import { watchFolder } from "./watch.ts";

const done = (work: Promise<unknown>): Promise<null> => work.then(() => null);

export function fileHandlers(context: GuestContext): Handlers<FileMethods> {
  const { freezer } = context;
  const uploads = new Uploads(context);
  const changes = new Recent<Promise<null>>();
  let watches = 0;

  /** A repeat shares the outcome of a change that is under way or has succeeded, and tries a failed one again. */
  function once(changeId: string, change: () => Promise<void>): Promise<null> {
    const outcome = done(changes.get(changeId)?.catch(change) ?? change());
    changes.set(changeId, outcome);
    return outcome;
  }

  async function write(path: string, mode: number | undefined, call: Call): Promise<void> {
    const draft = await Draft.begin(context, path, mode);
    try {
      for await (const { bytes } of call) await draft.append(bytes);
      await draft.commit(mode, () => !call.closed);
    } finally {
      await draft.close();
    }
  }

  return {
    "files.read": (read, call) => done(readFile(read, call)),
    "files.stat": ({ path }) => asUser(() => statFile(path)),
    "files.list": ({ path, limit, cursor }) => inSlices(listFolder(path, limit, cursor)),
    "files.write": ({ changeId, path, mode }, call) => once(changeId, () => write(path, mode, call)),
    "files.writePart": (part, call) => done(uploads.write(part, call)),
    "files.abandon": (upload) => done(uploads.abandon(upload)),
    "files.mkdir": ({ path }) => done(freezer.whenThawed(() => asUser(() => closeSync(ensureFolder(fullPath(path)))))),
    "files.move": ({ changeId, from, to, overwrite }) => once(changeId, () => moveFile(from, to, overwrite, freezer)),
    "files.remove": ({ changeId, path, recursive }) =>
      once(changeId, () => inSlices(removeFile(path, recursive), freezer)),
    "files.watch": ({ path, recursive }, call) => {
      if (watches >= LIMITS.watches)
        throw new SandplaneError("rate_limited", `a sandbox serves at most ${LIMITS.watches} watches`);
      watches++;
      return done(watchFolder(path, recursive, call).finally(() => watches--));
    },
  };
}
