import type { CreateSandbox } from "../../protocol/api/sandboxes.ts";
import { fullReference, SYSTEM_IMAGE } from "../../protocol/images.ts";
import type { Preparation } from "../../protocol/link.ts";
import type { Caller } from "../access/caller.ts";
import { sha256 } from "../access/secrets.ts";
import type { Origin, SandboxRow } from "../db/schema.ts";
import { loginFor } from "../images/registries.ts";
import { findSnapshot } from "../snapshots/snapshots.ts";
import { splitSeed } from "./seed.ts";
import { canonical } from "./settings.ts";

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

/** Credentials change, and even a hash of a weak one should not be stored, so they are no part of what is asked for. */
function withoutCredentials({ seed }: CreateSandbox): unknown {
  const bare = (url: string | undefined): string | undefined => url?.replace(/^([^/]*\/\/)[^/]*@/, "$1");
  const { git, tarball } = seed ?? {};
  return (
    seed && {
      path: seed.path,
      git: git && { url: bare(git.url), ref: git.ref, depth: git.depth },
      tarball: tarball && { ...tarball, url: bare(tarball.url) },
    }
  );
}

export async function resolveSources(caller: Caller, request: CreateSandbox, source?: SandboxRow): Promise<Sources> {
  const artifacts = request.artifacts?.length ? request.artifacts : undefined;
  const { seed, input } = request.seed ? splitSeed(request.seed) : {};
  const stored = request.snapshot ? await findSnapshot(caller, request.snapshot) : undefined;
  const snapshot = stored && { id: stored.id, bytes: stored.bytes, sha256: stored.sha256 };
  const image = request.image ? fullReference(request.image) : stored?.image;
  const pulls = (image !== undefined && image !== SYSTEM_IMAGE && !source) || undefined;
  const origin = {
    pulls,
    forkOf: source?.id,
    snapshot: snapshot?.id,
    seed: seed && (await sha256(canonical(withoutCredentials(request)))),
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
