import type { SandplaneError } from "../../../protocol/errors.ts";
import { fileError } from "../files/errors.ts";
import { type ByteString, shown } from "./tar/entry.ts";

/** What a user is told of a failure at `path` in `folder`. */
export function errorAt(error: unknown, folder: string, path: ByteString = ""): SandplaneError {
  return fileError(error, path ? `${folder.replace(/\/$/, "")}/${shown(path)}` : folder);
}
