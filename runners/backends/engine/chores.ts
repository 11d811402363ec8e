import { newId } from "../../../protocol/ids.ts";
import type { Image } from "../backend.ts";
import type { Bind, ContainerSpec, Containers } from "./containers.ts";
import type { EngineImages } from "./images.ts";

const FILE_CAPABILITIES = ["CHOWN", "DAC_OVERRIDE", "FOWNER"];

/** Runs the backend's own shell scripts as a container's root, who can do what an ordinary user's daemon cannot. */
export class Chores {
  readonly #containers: Containers;
  readonly #images: EngineImages;
  readonly #system: Image;

  constructor(containers: Containers, images: EngineImages, system: Image) {
    this.#containers = containers;
    this.#images = images;
    this.#system = system;
  }

  /** Always on the `system` image, because no tenant has had a hand in that. */
  async specOf(script: string, args: string[] = [], binds: Bind[] = []): Promise<ContainerSpec> {
    await this.#images.prepare(this.#system);
    return {
      name: `sandplane-chore-${newId("rq")}`,
      image: this.#images.nameOf(this.#system.id),
      argv: ["/bin/sh", "-ec", script, "sh", ...args],
      env: ["PATH=/usr/sbin:/usr/bin:/sbin:/bin"],
      binds: [...this.#images.bindsOf(this.#system), ...binds],
      capabilities: FILE_CAPABILITIES,
    };
  }

  async run(script: string, args: string[], binds: Bind[]): Promise<void> {
    await this.#containers.briefly(await this.specOf(script, args, binds));
  }
}
