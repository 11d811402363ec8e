import { SandplaneError } from "../../../protocol/errors.ts";
import { fileError } from "../files/errors.ts";
import { type ByteString, shown } from "./tar/entry.ts";

/** What went wrong at `path` in `folder`. A refusal of an entry has named it already. */
export function errorAt(error: unknown, folder: string, path: ByteString = ""): SandplaneError {
  const where = path ? `${folder.replace(/\/$/, "")}/${shown(path)}` : folder;
  if (!(error instanceof SandplaneError) || error.code === "invalid" || error.code === "too_large") {
    return fileError(error, where);
  }
  return new SandplaneError(error.code, `${where}: ${error.message}`);
}
