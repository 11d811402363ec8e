import { chmodSync, mkdirSync, realpathSync } from "node:fs";
import { messageOf } from "../../protocol/errors.ts";
import { isWithin } from "../../protocol/paths.ts";
import type { Backend, BackendContext } from "../backends/backend.ts";
import { BACKENDS, type BackendName, candidates } from "../backends/choose.ts";
import { buildRuntime } from "../backends/runtime.ts";
import { slotsFolder } from "../backends/slot.ts";
import { Guests } from "./guests.ts";
import { type Images, openImages } from "./images/index.ts";

/** This host cannot isolate a sandbox. The message says why, and what would fix it. */
export class NoBackend extends Error {}

/** What every backend needs before it can be tried. */
export interface Ground extends BackendContext {
  images: Images;
}

export interface Working {
  name: BackendName;
  backend: Backend;
  guests: Guests;
}

export function prepareBase(path: string): string {
  mkdirSync(slotsFolder(path), { recursive: true });
  chmodSync(path, 0o700);
  // Sandboxes' uids pass through it, by way of the launcher's own mount.
  chmodSync(slotsFolder(path), 0o711);
  return realpathSync(path);
}

export async function prepareGround(given: Omit<BackendContext, "runtime" | "systemImage">): Promise<Ground> {
  try {
    if (process.platform !== "linux") throw new Error("a runner needs Linux: elsewhere, run it in a container or a VM");
    const [runtime, images] = await Promise.all([buildRuntime(given.base, given.launcher), openImages(given)]);
    const exposed = images.system.shared.find((folder) => isWithin(folder, given.base));
    if (exposed) throw new Error(`runner.base cannot be under ${exposed}, which every sandbox can read`);
    return { ...given, runtime, images, systemImage: images.system };
  } catch (error) {
    throw new NoBackend(messageOf(error));
  }
}

/** Proves that a backend works by running a command in a real sandbox. */
export async function probe(name: BackendName, ground: Ground): Promise<Working> {
  const { base, launcher, log, settings, images } = ground;
  const backend = await BACKENDS[name](ground);
  const image = name === "host" || backend.images ? images.system : images.default;
  const guests = new Guests({
    base,
    backend,
    launcher,
    image,
    systemImage: images.system,
    // A service charges for each sandbox that waits.
    poolSize: name === "e2b" ? 0 : settings.pool.size,
    log,
  });
  await guests.probe();
  return { name, backend, guests };
}

/** The first backend that works. If that is the host, `fallbackReason` says what was wrong with the others. */
export async function chooseBackend(ground: Ground): Promise<Working & { fallbackReason: string | null }> {
  const failures: string[] = [];
  for (const name of candidates(ground.settings)) {
    try {
      const fellBack = name === "host" && failures.length > 0;
      const causes = failures.map((failure) => failure.split("\n")[0]?.slice(0, 400));
      return { ...(await probe(name, ground)), fallbackReason: fellBack ? causes.join("; ") : null };
    } catch (error) {
      ground.log.info({ backend: name, cause: messageOf(error) }, "cannot use this backend");
      failures.push(`${name}: ${messageOf(error)}`);
    }
  }
  throw new NoBackend(failures.join("\n"));
}
