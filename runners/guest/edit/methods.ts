import type { EditMethods } from "../../../protocol/edit.ts";
import type { Handlers } from "../../../protocol/peer.ts";
import type { GuestContext } from "../context.ts";
import { fileError } from "../files/errors.ts";
import type { Editor } from "./editor.ts";

export function editMethods(context: GuestContext): Handlers<EditMethods> {
  let editor: Promise<Editor> | undefined;
  return {
    "files.edit": async (edit) => {
      // Loaded only now, because the guest's start should not wait for it.
      editor ??= import("./editor.ts").then((loaded) => new loaded.Editor(context));
      return (await editor).edit(edit).catch((error) => Promise.reject(fileError(error, edit.path)));
    },
  };
}
