import type { Offers } from "../../protocol/api/runners.ts";
import { sleep } from "../../protocol/async.ts";
import { messageOf } from "../../protocol/errors.ts";
import { SYSTEM_IMAGE } from "../../protocol/images.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Hello, HubMethods, RunnerMethods } from "../../protocol/link.ts";
import { type Peer, serveWith } from "../../protocol/peer.ts";
import { Launcher } from "../backends/launcher.ts";
import { codeMethods } from "./code.ts";
import { editMethods } from "./edit.ts";
import { execMethods } from "./exec-methods.ts";
import { Execs } from "./execs.ts";
import { createFetching } from "./fetching/index.ts";
import { fileMethods } from "./files.ts";
import { beat } from "./heartbeat.ts";
import { identify } from "./identity.ts";
import { ARCHITECTURE } from "./images/manifest.ts";
import { stayConnected } from "./link.ts";
import { logCrashes, loggingCalls, openLog } from "./logging.ts";
import { closedPaths, MountRules } from "./mounts.ts";
import { openNetworks } from "./network/index.ts";
import { portMethods } from "./ports.ts";
import { chooseBackend, prepareBase, prepareGround } from "./probe.ts";
import { Reporter } from "./reporter.ts";
import { sandboxMethods } from "./sandbox-methods.ts";
import { sandboxReport } from "./sandbox-record.ts";
import { Sandboxes } from "./sandboxes.ts";
import type { Settings } from "./settings.ts";
import { Shapes } from "./shapes.ts";
import { Snapshots } from "./snapshots.ts";
import { Store } from "./store.ts";
import { Uplink } from "./uplink.ts";
import { openUsage } from "./usage/index.ts";

const PRUNE_EVERY_MS = 60_000;
const LAST_REPORT_MS = 2000;

export interface DaemonOptions {
  settings: Settings;
  base: string;
  /** Besides its base: what holds secrets or settings, and so is never mounted. */
  ownPaths: Array<string | undefined>;
  joinToken: string | undefined;
  /** Aborting it stops the daemon. */
  signal: AbortSignal;
  /** Whether sandboxes stop with the daemon. Otherwise they run on, for the next daemon to adopt. */
  stopSandboxes: boolean;
  onOnline?: () => void;
}

/** Runs a runner until its signal aborts, or its control plane removes it. */
export async function runDaemon({ settings, joinToken, signal, ...options }: DaemonOptions): Promise<void> {
  const log = openLog(settings.log);
  const base = prepareBase(options.base);
  const cleanUp: Array<() => unknown> = [logCrashes(log)];
  let stopSandboxes = options.stopSandboxes;
  try {
    const store = new Store(base);
    cleanUp.push(() => store.close());
    const identity = await identify(base, { url: settings.runner.url, token: joinToken }, log);
    const launcher = new Launcher();
    cleanUp.push(() => launcher.close());
    const ground = await prepareGround({ runnerId: identity.id, base, launcher, settings, log });
    const { name, backend, guests, fallbackReason } = await chooseBackend(ground);
    const images = { ...ground.images, ...backend.images };
    cleanUp.push(() => guests.close());
    for (const shortfall of backend.shortfalls) log.warn(shortfall);

    const { tokenFile } = settings.runner;
    const own = [base, ...options.ownPaths, tokenFile, settings.engine.socket, settings.artifacts.huggingFaceTokenFile];
    const mounts = new MountRules(settings.mounts.roots, closedPaths([...own, settings.e2b.keyFile]));
    for (const path of mounts.linkedRoots)
      log.warn({ path }, "this root in mounts.roots leads through a link, so it grants nothing: give its real path");
    const uplink = new Uplink();
    const services = { ...ground, backend, store, uplink };
    const [networks, usage] = [await openNetworks(services), openUsage(services)];
    cleanUp.push(() => usage.close());
    const shapes = new Shapes(backend, images, mounts);
    const sandboxes = new Sandboxes({ store, guests, shapes, companions: [networks, usage], log });
    const execs = new Execs(base, store, sandboxes, log);
    if (settings.metrics.port !== undefined) {
      const { serveMetrics } = await import("./prometheus.ts");
      cleanUp.push(await serveMetrics(settings.metrics.host, settings.metrics.port, { execs, guests, uplink }, log));
    }
    const fetching = createFetching({ base, settings, guests, log });
    const reporter = new Reporter(store, log, (corrections) => sandboxes.correct(corrections));
    cleanUp.push(() => sandboxes.close(stopSandboxes));
    const running = store.runningExecs();
    await sandboxes.adopt(running);
    execs.adopt(running);
    const prune = async (): Promise<void> => {
      execs.prune();
      fetching.prune();
      store.forgetRemovedBefore(Date.now() - LIMITS.outputRetentionMs);
      await images.collect(
        () => sandboxes.imagesInUse(),
        async (id) => backend.dropImage?.(id),
      );
    };
    const complain = (error: unknown): void => log.error({ cause: messageOf(error) }, "could not drop what is old");
    const pruner = setInterval(
      () => prune().catch(complain),
      Math.min(PRUNE_EVERY_MS, Math.max(1000, settings.images.keepMs)),
    );
    cleanUp.push(() => clearInterval(pruner));

    const offers = (): Offers => ({
      backend: name,
      architecture: ARCHITECTURE,
      features: [...backend.features, ...networks.features],
      ...(name === "host" ? { defaultImage: SYSTEM_IMAGE, images: [SYSTEM_IMAGE] } : images.offers()),
      mountRoots: mounts.roots,
      fallbackReason,
    });
    const heartbeat = beat(base, () => uplink.isConnected);
    cleanUp.push(heartbeat.stop);
    // If this fails, so has the link, and the next hello says the same.
    cleanUp.push(images.watch(() => void uplink.request("offer", offers()).catch(() => {})));
    const greet = async (hub: Peer<HubMethods>): Promise<void> => {
      const { isolation, enforcement } = backend;
      const inventory = store.sandboxes().map(sandboxReport);
      const hello: Hello = {
        isolation,
        enforcement,
        offers: offers(),
        capacity: settings.capacity,
        sandboxes: inventory,
      };
      sandboxes.correct((await hub.request("hello", hello)).result);
      reporter.connected(hub);
      uplink.connected(hub);
      heartbeat.now();
      log.info({ runnerId: identity.id, isolation, enforcement }, "online");
      options.onOnline?.();
    };
    const hangUp = new AbortController();
    const serve = serveWith<RunnerMethods>({
      ...sandboxMethods(sandboxes, new Snapshots(base, identity), fetching),
      ...execMethods(sandboxes, execs, reporter),
      ...codeMethods(sandboxes),
      ...fileMethods(sandboxes),
      ...editMethods(sandboxes),
      ...portMethods(sandboxes),
      ...usage.methods(sandboxes),
      "credential.next": ({ recorded }) => identity.credentials.next(recorded),
      "credential.settle": ({ recorded }) => {
        identity.credentials.settle(recorded);
        return null;
      },
    });
    const link = stayConnected({ identity, log, serve: loggingCalls(log, serve), greet, signal: hangUp.signal });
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
