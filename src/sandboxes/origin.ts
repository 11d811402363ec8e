import type { Profile } from "../../protocol/api/profiles.ts";
import type { CreateSandbox } from "../../protocol/api/sandboxes.ts";
import { canonical } from "../../protocol/canonical.ts";
import { fullReference, SYSTEM_IMAGE } from "../../protocol/images.ts";
import type { Preparation } from "../../protocol/link.ts";
import type { Caller } from "../access/caller.ts";
import { sha256 } from "../access/secrets.ts";
import type { Origin, SandboxRow } from "../db/schema.ts";
import { loginFor } from "../images/registries.ts";
import { rulesOf } from "../policy/policy.ts";
import { findSnapshot } from "../snapshots/snapshots.ts";
import { splitSeed, withoutCredentials } from "./seed.ts";

/** What fills a new sandbox. It lives only in the request that creates it, because it may hold credentials. */
export interface Filling {
  preparation: Preparation;
  input?: Uint8Array | undefined;
}

export interface Sources {
  origin: Origin;
  filling?: Filling;
  /** The disk that the snapshot's sandbox had. */
  diskMb?: number | undefined;
  /** In full. Without one, the runner's default. */
  image?: string | undefined;
}

export async function resolveSources(
  caller: Caller,
  request: CreateSandbox,
  profile: Profile,
  source?: SandboxRow,
): Promise<Sources> {
  const artifacts = request.artifacts?.length ? request.artifacts : undefined;
  const { seed, input } = request.seed ? splitSeed(request.seed) : {};
  const stored = request.snapshot ? await findSnapshot(caller, request.snapshot) : undefined;
  const snapshot = stored && { id: stored.id, bytes: stored.bytes, sha256: stored.sha256 };
  const named = request.image ?? profile.image;
  // A lock on the image holds against a snapshot's too.
  const image = named ? fullReference(named) : rulesOf(profile).locked.includes("image") ? undefined : stored?.image;
  const pulls = (image !== undefined && image !== SYSTEM_IMAGE && !source) || undefined;
  const origin = {
    pulls,
    forkOf: source?.id,
    snapshot: snapshot?.id,
    seed: request.seed && (await sha256(canonical(withoutCredentials(request.seed)))),
    artifacts:
      artifacts?.map(({ name, sha256, size }) => ({ name, sha256: sha256.toLowerCase(), size })) ??
      source?.origin.artifacts,
  };
  const login = pulls && image ? await loginFor(caller, image) : undefined;
  const preparation = { login, forkOf: source?.id, snapshot, seed, artifacts };
  return { origin, filling: { preparation, input }, diskMb: stored?.diskMb, image };
}

export function differingSource(asked: Origin, { origin }: SandboxRow): string | undefined {
  return (Object.keys(asked) as Array<keyof Origin>).find(
    (key) => key !== "pulls" && asked[key] && canonical(asked[key]) !== canonical(origin[key]),
  );
}
