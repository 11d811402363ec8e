import { unwatchFile, watchFile } from "node:fs";
import { isDeepStrictEqual } from "node:util";
import type { Logger } from "pino";
import type { Offers } from "../../../protocol/api/runners.ts";
import { messageOf, SandplaneError } from "../../../protocol/errors.ts";
import { fullReference, matchesImage, SYSTEM_IMAGE } from "../../../protocol/images.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import { shellQuote } from "../../../protocol/shell.ts";
import type { Image } from "../../backends/backend.ts";
import type { Launcher } from "../../backends/launcher.ts";
import { failure } from "../fetching/failures.ts";
import type { Settings } from "../settings.ts";
import { Collector } from "./collector.ts";
import { EVERYONE, type Names } from "./names.ts";
import { withDigests } from "./patterns.ts";
import { Pulls, type Wanted } from "./pulls.ts";
import { ImageStore } from "./store.ts";
import { openSystemImage } from "./system.ts";
import { hasTool } from "./tools.ts";

export type { Wanted } from "./pulls.ts";
export { imagesFolder } from "./store.ts";

const WATCH_EVERY_MS = 250;

export interface ImagesOptions {
  base: string;
  settings: Settings;
  launcher: Launcher;
  log: Logger;
}

/** The root filesystems of this host. */
export interface Images {
  readonly system: Image;
  /** The operator's default image, which the pool is started on. */
  readonly default: Image;
  /** What placement matches. */
  offers(): Pick<Offers, "defaultImage" | "images">;
  /** Calls back when the offers have changed, as after an import. Returns what stops that. */
  watch(onChange: () => void): () => void;
  /** Finds or pulls what a new sandbox asks for, if that tenant may have it. */
  resolve(wanted: Wanted): Promise<Image>;
  /** The image of a sandbox that has run before. */
  get(id: string): Image;
  /** Removes images that are not in use and have not been wanted for a while, each after `drop` has let go of it. */
  collect(inUse: () => Set<string>, drop: (id: string) => Promise<void>): Promise<void>;
}

function absent(reference: string, base: string, cause: unknown): Error {
  const command = `sandplane images import --base ${shellQuote(base)} FILE ${reference}`;
  const fix = `Import it with "${command}", or change images.default.`;
  return new Error(`image absent: the runner lacks its images.default, and ${messageOf(cause)}. ${fix}`);
}

export async function openImages({ base, settings, launcher, log }: ImagesOptions): Promise<Images> {
  const store = new ImageStore(base, launcher);
  const system = openSystemImage(store);
  const collector = new Collector(store, settings.images.keepMs);
  const pulls = new Pulls(store, collector, settings, log);
  const defaultImage = fullReference(settings.images.default) ?? SYSTEM_IMAGE;
  const patterns = settings.images.allowed.flatMap(withDigests);
  const isAllowed = (reference: string): boolean => patterns.some((pattern) => matchesImage(pattern, reference));
  const mayUseHost = settings.runner.backend === "host" || settings.runner.hostFallback;
  const get = (id: string): Image => (id === system.id ? system : store.get(id));

  function importedId(reference: string): string | undefined {
    const id = store.imported.find({ reference, scope: EVERYONE })?.id;
    return id && store.has(id) ? id : undefined;
  }

  async function find(wanted: Wanted, pinned?: Image): Promise<Image> {
    const { reference } = wanted;
    const mayUse = reference === defaultImage || isAllowed(reference);
    if (reference === SYSTEM_IMAGE && (mayUse || mayUseHost)) return system;
    try {
      const own = importedId(reference) ?? (reference === defaultImage ? pinned?.id : undefined);
      if (!own && !mayUse) throw new SandplaneError("forbidden", "the runner's images.allowed does not list it");
      const id = own ?? (await pulls.find(wanted));
      return await collector.keeping(id, () => {
        store.touch(id);
        return get(id);
      });
    } catch (error) {
      throw failure(error, "image", `could not pull ${reference}`);
    }
  }

  /** Every tenant can read the offers, so they name nothing that was pulled with a login. */
  function offers(): Pick<Offers, "defaultImage" | "images"> {
    const publicIn = (names: Names): string[] =>
      names.all().flatMap(({ reference, scope, id }) => (scope === EVERYONE && store.has(id) ? reference : []));
    const pullable = hasTool("umoci") ? patterns : [SYSTEM_IMAGE, ...publicIn(store.pulled)].filter(isAllowed);
    const images = new Set([defaultImage, ...pullable, ...publicIn(store.imported).sort()]);
    return { defaultImage, images: [...images].slice(0, LIMITS.offers) };
  }

  function watch(onChange: () => void): () => void {
    const folders = [store.imported.folder, store.pulled.folder];
    let last = offers();
    const compare = (): void => {
      try {
        const before = last;
        last = offers();
        if (!isDeepStrictEqual(before, last)) onChange();
      } catch (error) {
        log.warn({ cause: messageOf(error) }, "could not read the names of images");
      }
    };
    for (const folder of folders) watchFile(folder, { interval: WATCH_EVERY_MS, persistent: false }, compare);
    return () => {
      for (const folder of folders) unwatchFile(folder, compare);
    };
  }

  const forPool = { reference: defaultImage, tenantId: "", signal: new AbortController().signal };
  const pinned = await find(forPool).catch((error) => Promise.reject(absent(defaultImage, base, error)));
  for (const { id } of [system, pinned]) collector.keepForGood(id);
  return {
    system,
    default: pinned,
    offers,
    watch,
    resolve: (wanted) => find(wanted, pinned),
    get,
    collect: (inUse, drop) => collector.collect(inUse, drop),
  };
}
