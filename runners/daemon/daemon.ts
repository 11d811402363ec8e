import { chmodSync, mkdirSync, realpathSync } from "node:fs";
import { type Logger, pino } from "pino";
import { sleep } from "../../protocol/async.ts";
import { messageOf } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Hello, HubMethods, RunnerMethods } from "../../protocol/link.ts";
import { type Peer, serveWith } from "../../protocol/peer.ts";
import { Bubblewrap } from "../backends/bubblewrap/index.ts";
import { Launcher } from "../backends/launcher.ts";
import { slotsFolder } from "../backends/slot.ts";
import { execMethods } from "./exec-methods.ts";
import { Execs } from "./execs.ts";
import { createFetching, type Fetching } from "./fetching/index.ts";
import { fileMethods } from "./files.ts";
import { Guests } from "./guests.ts";
import { identify } from "./identity.ts";
import { stayConnected } from "./link.ts";
import { Reporter } from "./reporter.ts";
import { sandboxMethods } from "./sandbox-methods.ts";
import { sandboxReport } from "./sandbox-record.ts";
import { Sandboxes } from "./sandboxes.ts";
import type { Settings } from "./settings.ts";
import { Snapshots } from "./snapshots.ts";
import { Store } from "./store.ts";

const PRUNE_EVERY_MS = 60_000;
const LAST_REPORT_MS = 2000;

export interface DaemonOptions {
  settings: Settings;
  base: string;
  joinToken: string | undefined;
  /** Aborting it stops the daemon. */
  signal: AbortSignal;
  /** Whether sandboxes stop with the daemon. Otherwise they run on, for the next daemon to adopt. */
  stopSandboxes: boolean;
  onOnline?: () => void;
}

/** This host cannot isolate a sandbox. The message says why, and what would fix it. */
export class NoBackend extends Error {}

function prepareBase(path: string): string {
  mkdirSync(slotsFolder(path), { recursive: true });
  chmodSync(path, 0o700);
  // Sandboxes' uids pass through it, by way of the launcher's own mount.
  chmodSync(slotsFolder(path), 0o711);
  return realpathSync(path);
}

function prune(store: Store, execs: Execs, fetching: Fetching, log: Logger): void {
  try {
    execs.prune();
    fetching.prune();
    store.forgetRemovedBefore(Date.now() - LIMITS.outputRetentionMs);
  } catch (error) {
    log.error({ cause: messageOf(error) }, "could not drop old output");
  }
}

/** Runs a runner until its signal aborts, or its control plane removes it. */
export async function runDaemon({ settings, joinToken, signal, ...options }: DaemonOptions): Promise<void> {
  const log = pino({ level: settings.log.level, base: null }, process.stderr);
  const base = prepareBase(options.base);
  const cleanUp: Array<() => unknown> = [];
  const noBackend = (error: unknown): never => {
    throw new NoBackend(messageOf(error));
  };
  let stopSandboxes = options.stopSandboxes;
  try {
    const store = new Store(base);
    cleanUp.push(() => store.close());
    const identity = await identify(base, { url: settings.runner.url, token: joinToken }, log);
    const launcher = new Launcher();
    cleanUp.push(() => launcher.close());
    const context = { runnerId: identity.id, base, launcher, useCgroups: settings.runner.cgroups };
    const backend = await Bubblewrap.open(context).catch(noBackend);
    if (backend.withoutCgroups)
      log.warn({ cause: backend.withoutCgroups }, "no cgroups, so a watchdog keeps the limits");

    const guests = new Guests({ base, backend, launcher, poolSize: settings.pool.size, log });
    const sandboxes = new Sandboxes(store, guests, log);
    const execs = new Execs(base, store, sandboxes, log);
    const fetching = createFetching({ base, settings, guests, log });
    const reporter = new Reporter(store, log, (corrections) => sandboxes.correct(corrections));
    cleanUp.push(() => Promise.all([guests.close(), sandboxes.close(stopSandboxes)]));
    const running = store.runningExecs();
    await sandboxes.adopt(running);
    execs.adopt(running);
    await guests.probe().catch(noBackend);
    const pruner = setInterval(() => prune(store, execs, fetching, log), PRUNE_EVERY_MS);
    cleanUp.push(() => clearInterval(pruner));

    const greet = async (hub: Peer<HubMethods>): Promise<void> => {
      const { isolation, enforcement } = backend;
      const inventory = store.sandboxes().map(sandboxReport);
      const hello: Hello = { isolation, enforcement, capacity: settings.capacity, sandboxes: inventory };
      sandboxes.correct((await hub.request("hello", hello)).result);
      reporter.connected(hub);
      log.info({ runnerId: identity.id, isolation, enforcement }, "online");
      options.onOnline?.();
    };
    const hangUp = new AbortController();
    const serve = serveWith<RunnerMethods>({
      ...sandboxMethods(sandboxes, new Snapshots(base, identity), fetching),
      ...execMethods(sandboxes, execs, reporter),
      ...fileMethods(sandboxes),
    });
    const link = stayConnected({ identity, log, serve, greet, signal: hangUp.signal });
    const asked = new Promise((resolve) =>
      signal.aborted ? resolve(null) : signal.addEventListener("abort", resolve),
    );
    await Promise.race([asked, link]).catch((error) => {
      // Nobody can reach a removed runner's sandboxes any more.
      stopSandboxes = true;
      throw error;
    });
    if (stopSandboxes) await sandboxes.close(true);
    await Promise.race([reporter.flush().catch(() => {}), sleep(LAST_REPORT_MS)]);
    hangUp.abort();
    await link;
  } finally {
    for (const step of cleanUp.reverse()) await step();
  }
}
