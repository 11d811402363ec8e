import type { SandboxLimits } from "../../protocol/api/sandboxes.ts";
import type { Freezer } from "./freezer.ts";

/** What the guest's features share. */
export interface GuestContext {
  freezer: Freezer;
  /** Set by the first call of each connection. */
  limits: SandboxLimits | undefined;
}
