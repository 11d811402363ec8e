import type { Handlers } from "../../protocol/peer.ts";
import type { RunnerPortMethods } from "../../protocol/ports.ts";
import type { Sandboxes } from "./sandboxes.ts";

export function portMethods(_sandboxes: Sandboxes): Handlers<RunnerPortMethods> {
  return {};
}
