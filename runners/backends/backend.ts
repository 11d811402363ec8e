import type { Logger } from "pino";
import type { Feature } from "../../protocol/api/runners.ts";
import type { Enforcement, Isolation, Mount, SandboxLimits } from "../../protocol/api/sandboxes.ts";
import type { Setup } from "../../protocol/link.ts";
import type { Guest } from "../daemon/guest.ts";
import type { Images } from "../daemon/images/index.ts";
import type { Settings } from "../daemon/settings.ts";
import type { Launcher } from "./launcher.ts";
import type { Runtime } from "./runtime.ts";
import type { Slot } from "./slot.ts";

/** A root filesystem, ready for any backend: it has the sandbox's user, and a place for each of our mounts. */
export interface Image {
  /** Lower-case letters and digits. The same id always means the same files. */
  id: string;
  /** A folder under the runner's base, which nothing may change. */
  root: string;
  /** Host folders to mount read-only at their own paths. Only the `system` image has any. */
  shared: string[];
  env: Record<string, string>;
}

/** A mount that has passed the operator's rules. Its `path` is free of links now, but a link may be swapped in later. */
export interface CheckedMount extends Mount {
  isFolder: boolean;
  /** What was checked. A backend must mount this very file, or fail. */
  device: bigint;
  inode: bigint;
}

/** All that a guest is launched with. A slot always gets the same, except while it is first filled: then its workspace is writable, and it has no mounts. */
export interface Shape extends Pick<Setup, "readOnlyRoot" | "readOnlyWorkspace" | "allowRoot"> {
  limits: SandboxLimits;
  image: Image;
  /** No target is beneath another. */
  mounts: CheckedMount[];
}

/** How a runner isolates. Everything that happens inside a sandbox is the guest's work, the same on every backend. */
export interface Backend {
  readonly isolation: Isolation;
  readonly enforcement: Enforcement;
  /** Only what it has tried on this host. `launch` is never asked for another. */
  readonly features: Feature[];
  /** Why a limit falls to the watchdog or a feature is missing, and what would change that. One sentence each. */
  readonly shortfalls: string[];
  /** How long a launch may take, if not `LIMITS.startMs`. */
  readonly startMs?: number;
  /** For a backend whose images are not the runner's. */
  readonly images?: Pick<Images, "offers" | "resolve" | "get">;
  /** For a backend whose sandboxes' traffic does not pass through the runner. */
  readonly network?: { features: Feature[]; set(slot: Slot, online: boolean): Promise<void> };
  /** For a backend whose guests have no socket on this host. */
  connect?(slot: Slot): Promise<Guest>;
  /** Makes its image launchable, where that takes work. It is called before each launch, outside that one's deadline. */
  prepareImage?(shape: Shape): Promise<void>;
  /** Undoes that, for an image that no slot uses. */
  dropImage?(id: string): Promise<void>;
  /** Starts a guest on the slot's folders, and resolves once it listens at the slot's `socket`. */
  launch(slot: Slot, shape: Shape): Promise<void>;
  /** Whether `setLimits` can take a guest from the first limits to the second. */
  canResize(from: SandboxLimits, to: SandboxLimits): boolean;
  /** For a guest that was started ahead and has run nothing yet. */
  setLimits(slot: Slot, limits: SandboxLimits): void | Promise<void>;
  /** Ends every process of the slot, even one from an earlier daemon, and keeps the files. It can be repeated. */
  destroy(slot: Slot): Promise<void>;
  /** After `destroy`, removes what the daemon could not remove with the slot's folder. It can be repeated. */
  remove?(slot: Slot): Promise<void>;
  /** Whether a slot with no guest is known to hold no file. */
  isEmpty(slot: Slot): Promise<boolean>;
  /** Removes what this runner has left behind that belongs to none of these slots. */
  tidy?(slots: Slot[]): Promise<void>;
}

export interface BackendContext {
  runnerId: string;
  base: string;
  launcher: Launcher;
  runtime: Runtime;
  /** For trying what the host can do. */
  systemImage: Image;
  settings: Settings;
  log: Logger;
}

/** Throws an error that says why the backend cannot work here, and what would fix it. */
export type OpenBackend = (context: BackendContext) => Promise<Backend>;
