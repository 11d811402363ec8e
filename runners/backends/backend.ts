import type { Enforcement, Isolation, SandboxLimits } from "../../protocol/api/sandboxes.ts";
import type { Launcher } from "./launcher.ts";
import type { Slot } from "./slot.ts";

/** How a runner isolates. Everything that happens inside a sandbox is the guest's work, the same on every backend. */
export interface Backend {
  readonly isolation: Isolation;
  readonly enforcement: Enforcement;
  /** Why the disk limit falls to the watchdog, if it does. */
  readonly withoutDisks: string | undefined;
  /** Starts a guest on the slot's folders, and resolves once it listens in the slot's socket folder. */
  launch(slot: Slot, limits: SandboxLimits): Promise<void>;
  /** For a guest that was started ahead and has run nothing yet. A disk that the kernel enforces keeps its size. */
  setLimits(slot: Slot, limits: SandboxLimits): void;
  /** Ends every process of the slot, even one from an earlier daemon, and keeps the files. It can be repeated. */
  destroy(slot: Slot): Promise<void>;
  /** Whether a slot with no guest is known to hold no file. */
  isEmpty(slot: Slot): Promise<boolean>;
  /** Removes what no guest of these slots still needs. */
  tidy(slots: Slot[]): Promise<void>;
}

export interface BackendContext {
  runnerId: string;
  base: string;
  launcher: Launcher;
  useCgroups: boolean;
}
