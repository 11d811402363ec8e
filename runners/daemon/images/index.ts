import { join } from "node:path";
import type { Logger } from "pino";
import type { RegistryLogin } from "../../../protocol/api/images.ts";
import type { Offers } from "../../../protocol/api/runners.ts";
import { SandplaneError } from "../../../protocol/errors.ts";
import { newId } from "../../../protocol/ids.ts";
import { SYSTEM_IMAGE } from "../../../protocol/images.ts";
import type { Image } from "../../backends/backend.ts";
import type { Launcher } from "../../backends/launcher.ts";
import type { Settings } from "../settings.ts";
import { buildSystemRoot, sharedFolders } from "./system.ts";

export interface ImagesOptions {
  base: string;
  settings: Settings;
  launcher: Launcher;
  log: Logger;
}

export interface Wanted {
  /** In full. */
  reference: string;
  tenantId: string;
  login?: RegistryLogin | undefined;
  signal: AbortSignal;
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

/** Every image's root is somewhere beneath this folder. */
export function imagesFolder(base: string): string {
  return join(base, "images");
}

export async function openImages({ base }: ImagesOptions): Promise<Images> {
  const id = newId("sl");
  const system = { id, root: join(imagesFolder(base), id), shared: sharedFolders(), env: {} };
  buildSystemRoot(system.root);
  const refuse = (): never => {
    throw new SandplaneError("no_runner", "this runner has only the system image");
  };
  return {
    system,
    default: system,
    offers: () => ({ defaultImage: SYSTEM_IMAGE, images: [SYSTEM_IMAGE] }),
    watch: () => () => {},
    resolve: async ({ reference }) => (reference === SYSTEM_IMAGE ? system : refuse()),
    get: refuse,
    collect: async () => {},
  };
}
