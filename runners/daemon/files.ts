import type { RunnerFileMethods } from "../../protocol/files.ts";
import type { Handlers } from "../../protocol/peer.ts";
import type { Sandboxes } from "./sandboxes.ts";

export function fileMethods(_sandboxes: Sandboxes): Handlers<RunnerFileMethods> {
  return {};
}
