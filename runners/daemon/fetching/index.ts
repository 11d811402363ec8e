import type { Logger } from "pino";
import type { Artifact, Seed } from "../../../protocol/api/sources.ts";
import { Turns } from "../../../protocol/async.ts";
import { messageOf } from "../../../protocol/errors.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import type { Slot } from "../../backends/slot.ts";
import type { Guests } from "../guests.ts";
import type { Run } from "../run.ts";
import type { Settings } from "../settings.ts";
import { withinTime } from "./abort.ts";
import { Artifacts, copyArtifacts } from "./artifacts.ts";
import { guardedDial } from "./dial.ts";
import { failure, shown } from "./failures.ts";
import { seedFromGit } from "./git.ts";
import { ScratchGuests } from "./scratch.ts";
import { seedFromUrl } from "./tarball.ts";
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

function seedFailure(error: unknown, { git, tarball }: Seed): Error {
  if (git) return failure(error, "seed.git", `could not clone ${shown(new URL(git.url))}`);
  return failure(
    error,
    "seed.tarball",
    `could not unpack ${tarball?.url ? shown(new URL(tarball.url)) : "the tarball"}`,
  );
}

export function createFetching({ base, settings, guests, log }: FetchingOptions): Fetching {
  const dial = guardedDial(settings.sources.allowedAddresses);
  const artifacts = new Artifacts(base, settings.artifacts, dial);
  const scratch = new ScratchGuests(base, guests, log);
  /** A sandbox's seeds take turns, so that it has at most one guest beyond its quota. */
  const turns = new WeakMap<Run, Turns>();
  scratch.sweep();

  function plant(run: Run, seed: Seed, tarball: Uint8Array, stop: AbortSignal): Promise<void> {
    const { git, tarball: { url } = {} } = seed;
    if (git)
      return withinTime(LIMITS.cloneMs, stop, (signal) => seedFromGit(run, seed, git, { dial, scratch, signal }));
    if (!url) return unpack(run, seed, [tarball]);
    return withinTime(LIMITS.prepareMs, stop, (signal) => seedFromUrl(run, seed, new URL(url), { dial, signal }));
  }

  return {
    seed(run, seed, tarball, signal) {
      const own = turns.get(run) ?? new Turns();
      turns.set(run, own);
      return own
        .take(() => plant(run, seed, tarball, signal))
        .catch((error) => {
          throw seedFailure(signal.aborted ? `the sandbox ended first (${messageOf(signal.reason)})` : error, seed);
        });
    },
    provideArtifacts: (...given) => artifacts.provide(...given),
    copyArtifacts,
    prune() {
      scratch.sweep();
      artifacts.prune();
    },
  };
}
