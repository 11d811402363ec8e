import { constants, fstatSync, readSync } from "node:fs";
import { Turns } from "../../../protocol/async.ts";
import { EDITED_FILE_BYTES, type Edited, type FileEdit } from "../../../protocol/edit.ts";
import { SandplaneError } from "../../../protocol/errors.ts";
import type { GuestContext } from "../context.ts";
import { Draft } from "../files/draft.ts";
import { errno } from "../files/errors.ts";
import { closing, find, fullPath } from "../files/paths.ts";
import { Recent } from "../files/recent.ts";
import { reopen } from "../files/system.ts";
import { asUser } from "../user.ts";
import { replaceIn, tooLarge } from "./replace.ts";

const MOST_ATTEMPTS = 5;

function contentsOf(path: string): Buffer {
  return asUser(() =>
    closing(find(fullPath(path)), (found) => {
      const stats = fstatSync(found);
      if (!stats.isFile()) throw errno(stats.isDirectory() ? "EISDIR" : "ENXIO");
      if (stats.size > EDITED_FILE_BYTES) throw tooLarge(path);
      const bytes = Buffer.alloc(stats.size);
      return closing(reopen(found, constants.O_RDONLY), (fd) => bytes.subarray(0, readSync(fd, bytes)));
    }),
  );
}

export class Editor {
  readonly #context: GuestContext;
  readonly #turns = new Turns();
  readonly #done = new Recent<Edited>();

  constructor(context: GuestContext) {
    this.#context = context;
  }

  edit(edit: FileEdit): Promise<Edited> {
    return this.#turns.take(async () => {
      let edited = this.#done.get(edit.changeId);
      for (let attempt = 0; !edited && attempt < MOST_ATTEMPTS; attempt++) edited = await this.#attempt(edit);
      if (!edited) throw new SandplaneError("conflict", `${edit.path}: the file keeps changing, so it was not edited`);
      this.#done.set(edit.changeId, edited);
      return edited;
    });
  }

  /** Changes nothing, and returns nothing, if the file has changed by the time that its next contents are on disk. */
  async #attempt(edit: FileEdit): Promise<Edited | undefined> {
    const original = contentsOf(edit.path);
    const { bytes, replaced } = replaceIn(original, edit);
    const draft = await Draft.begin(this.#context, { path: edit.path }, asUser);
    let unchanged = true;
    try {
      await draft.append(bytes);
      // Timestamps are too coarse to show every change.
      await draft.commit(undefined, () => {
        unchanged = original.equals(contentsOf(edit.path));
        return unchanged;
      });
      return { replaced };
    } catch (error) {
      if (unchanged) throw error;
      return undefined;
    } finally {
      await draft.close();
    }
  }
}
