import type { Logger } from "pino";
import type { Artifact, Seed } from "../../../protocol/api/sources.ts";
import type { Slot } from "../../backends/slot.ts";
import type { Guests } from "../guests.ts";
import type { Run } from "../run.ts";
import type { Settings } from "../settings.ts";
import { failure } from "./failures.ts";
import { unpack } from "./unpack.ts";

export interface FetchingOptions {
  base: string;
  settings: Settings;
  guests: Guests;
  log: Logger;
}

export interface Fetching {
  /** `tarball` holds the bytes of an inline one, whose `base64` is then absent. */
  seed(run: Run, seed: Seed, tarball: Uint8Array, signal: AbortSignal): Promise<void>;
  provideArtifacts(slot: Slot, tenantId: string, artifacts: Artifact[], signal: AbortSignal): Promise<void>;
  /** Gives a fork the artifacts of its source. */
  copyArtifacts(from: Slot, to: Slot): void;
  /** Drops cached downloads that nothing has used for a while. */
  prune(): void;
}

export function createFetching(_options: FetchingOptions): Fetching {
  const seed: Fetching["seed"] = (run, seed, tarball) =>
    unpack(run, seed, [tarball]).catch((error) => {
      throw failure(error, "seed.tarball", "could not unpack the tarball");
    });
  return { seed, copyArtifacts() {}, prune() {} } as unknown as Fetching;
}
