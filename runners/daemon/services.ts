import type { Logger } from "pino";
import type { Backend } from "../backends/backend.ts";
import type { Runtime } from "../backends/runtime.ts";
import type { Run } from "./run.ts";
import type { Settings } from "./settings.ts";
import type { SandboxRecord, Store } from "./store.ts";
import type { Uplink } from "./uplink.ts";

/** What the daemon's features are built on. */
export interface Services {
  runnerId: string;
  base: string;
  settings: Settings;
  backend: Backend;
  runtime: Runtime;
  store: Store;
  uplink: Uplink;
  log: Logger;
}

/** A feature that goes along with each run of each sandbox. */
export interface Companion {
  /** For a new run, and for one that is adopted. No exec starts before it resolves, and if it fails so does the run. */
  begin(run: Run, record: SandboxRecord): Promise<void> | void;
  /** The record's network or state has changed. A patch answers only once this resolves. */
  change?(run: Run, record: SandboxRecord): Promise<void> | void;
  /** The run is about to be ended on purpose, and its guest may still answer. It gets a second at most. */
  end?(run: Run): Promise<void> | void;
}
