import type { RegistryLogin } from "../../protocol/api/images.ts";
import { SandplaneError } from "../../protocol/errors.ts";
import { neededFeatures } from "../../protocol/features.ts";
import type { Backend, Image, Shape } from "../backends/backend.ts";
import type { Images } from "./images/index.ts";
import type { MountRules } from "./mounts.ts";
import type { SandboxRecord } from "./store.ts";

/** Turns what a sandbox asks for into what this host launches, or refuses. */
export class Shapes {
  readonly #backend: Backend;
  readonly #images: Images;
  readonly #mounts: MountRules;

  constructor(backend: Backend, images: Images, mounts: MountRules) {
    this.#backend = backend;
    this.#images = images;
    this.#mounts = mounts;
  }

  /** Whether the sandbox was made under the backend that the runner has now. */
  owns({ setup }: SandboxRecord): boolean {
    return setup.isolation === this.#backend.isolation;
  }

  async of(record: SandboxRecord, signal: AbortSignal, login?: RegistryLogin): Promise<Shape> {
    const { tenantId, setup, limits } = record;
    const lacking = neededFeatures(setup).find((feature) => !this.#backend.features.includes(feature));
    if (!this.owns(record)) {
      const message = `the sandbox needs ${setup.isolation} isolation, and its runner now has ${this.#backend.isolation}`;
      throw new SandplaneError("no_runner", message);
    }
    if (lacking) throw new SandplaneError("no_runner", `the sandbox's runner no longer offers ${lacking}`);
    const mounts = this.#mounts.check(tenantId, setup.mounts);
    const { readOnlyRoot, readOnlyWorkspace, allowRoot } = setup;
    const image = await this.#image(record, signal, login);
    return { limits, image, readOnlyRoot, readOnlyWorkspace, allowRoot, mounts };
  }

  imageEnv({ imageId }: SandboxRecord): Record<string, string> {
    return imageId ? this.#images.get(imageId).env : {};
  }

  async #image(
    { setup, imageId, tenantId }: SandboxRecord,
    signal: AbortSignal,
    login?: RegistryLogin,
  ): Promise<Image> {
    return imageId
      ? this.#images.get(imageId)
      : this.#images.resolve({ reference: setup.image, tenantId, login, signal });
  }
}
