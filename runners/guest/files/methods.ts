import type { Call } from "../../../protocol/call.ts";
import type { FileMethods } from "../../../protocol/files.ts";
import type { Handlers } from "../../../protocol/peer.ts";
import type { GuestContext } from "../context.ts";
import { fileError } from "./errors.ts";

function subjectOf(params: FileMethods[keyof FileMethods]["params"]): string {
  if ("from" in params) return `${params.from} to ${params.to}`;
  return "path" in params ? params.path : params.watcherId;
}

export function fileMethods(context: GuestContext): Handlers<FileMethods> {
  let handlers: Promise<Handlers<FileMethods>> | undefined;

  const method =
    <Name extends keyof FileMethods>(name: Name) =>
    async (params: FileMethods[Name]["params"], call: Call): Promise<FileMethods[Name]["result"]> => {
      // Loaded only now, because the guest's start should not wait for it.
      handlers ??= import("./files.ts").then(({ fileHandlers }) => fileHandlers(context));
      try {
        return await (await handlers)[name](params, call);
      } catch (error) {
        throw fileError(error, subjectOf(params));
      }
    };

  return {
    "files.read": method("files.read"),
    "files.write": method("files.write"),
    "files.writePart": method("files.writePart"),
    "files.abandon": method("files.abandon"),
    "files.stat": method("files.stat"),
    "files.list": method("files.list"),
    "files.mkdir": method("files.mkdir"),
    "files.move": method("files.move"),
    "files.remove": method("files.remove"),
    "files.watch": method("files.watch"),
    "files.addWatcher": method("files.addWatcher"),
    "files.takeEvents": method("files.takeEvents"),
    "files.follow": method("files.follow"),
    "files.removeWatcher": method("files.removeWatcher"),
  };
}
