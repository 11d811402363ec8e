import { linkSync, readdirSync } from "node:fs";
import { open } from "node:fs/promises";
import { join } from "node:path";
import type { Artifact } from "../../../protocol/api/sources.ts";
import { SandplaneError } from "../../../protocol/errors.ts";
import type { Slot } from "../../backends/slot.ts";
import type { Settings } from "../settings.ts";
import { eachAtOnce } from "./abort.ts";
import { ArtifactCache } from "./cache.ts";
import type { Dial } from "./dial.ts";
import { failure, shown } from "./failures.ts";
import { artifactPolicy } from "./policy.ts";

/** For one sandbox. */
const PARALLEL_DOWNLOADS = 4;

export function copyArtifacts(from: Slot, to: Slot): void {
  for (const name of readdirSync(from.artifactsFolder)) {
    linkSync(join(from.artifactsFolder, name), join(to.artifactsFolder, name));
  }
}

function failureOf(error: unknown, index: number, { name, url }: Artifact): SandplaneError {
  return failure(error, `artifacts.${index}`, `could not fetch artifact ${name} from ${shown(new URL(url))}`);
}

/** Gives sandboxes their artifacts, as far as the operator's settings allow. */
export class Artifacts {
  readonly #settings: Settings["artifacts"];
  readonly #admit: (url: URL) => unknown;
  readonly #cache: ArtifactCache;

  constructor(base: string, settings: Settings["artifacts"], dial: Dial) {
    const admit = artifactPolicy(settings, process.env);
    this.#settings = settings;
    this.#admit = admit;
    this.#cache = new ArtifactCache(base, { dial, admit });
  }

  async provide(slot: Slot, tenantId: string, artifacts: Artifact[], signal: AbortSignal): Promise<void> {
    this.#check(artifacts);
    await eachAtOnce(artifacts, PARALLEL_DOWNLOADS, signal, (artifact, either, index) =>
      this.#cache
        .provide(tenantId, artifact, join(slot.artifactsFolder, artifact.name), either)
        .catch((error) => Promise.reject(failureOf(error, index, artifact))),
    );
    // The URLs are not kept, so a link that a power loss undid could not be made again.
    const folder = await open(slot.artifactsFolder);
    await folder.sync().finally(() => folder.close());
  }

  prune(): void {
    this.#cache.prune(this.#settings.keepMs);
  }

  /** Before anything is downloaded, and for what is cached too. */
  #check(artifacts: Artifact[]): void {
    for (const [index, artifact] of artifacts.entries()) {
      try {
        this.#admit(new URL(artifact.url));
      } catch (error) {
        throw failureOf(error, index, artifact);
      }
    }
    const { maxMb } = this.#settings;
    const total = artifacts.reduce((sum, { size }) => sum + size, 0);
    if (total <= maxMb * 2 ** 20) return;
    const message = `the artifacts have ${total} bytes in all, and the runner's artifacts.maxMb is ${maxMb}`;
    throw new SandplaneError("too_large", message, { field: "artifacts" });
  }
}
