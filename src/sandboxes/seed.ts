import type { Seed } from "../../protocol/api/sources.ts";
import { canonical } from "../../protocol/canonical.ts";
import { newId } from "../../protocol/ids.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Caller } from "../access/caller.ts";
import { sha256 } from "../access/secrets.ts";
import { gate } from "../approvals/gate.ts";
import { fromBase64 } from "../http/parse.ts";
import { inSandbox } from "./start.ts";

/** An inline tarball travels as the call's input, not in its parameters. */
export function splitSeed(seed: Seed): { seed: Seed; input?: Uint8Array } {
  const { base64, ...tarball } = seed.tarball ?? {};
  return base64 === undefined
    ? { seed }
    : { seed: { ...seed, tarball }, input: fromBase64(base64, "seed.tarball.base64") };
}

/** Credentials change, and even a hash of a weak one should not be stored, so they are no part of what is asked for. */
export function withoutCredentials({ path, git, tarball }: Seed): Record<string, unknown> {
  const bare = (url: string | undefined): string | undefined => url?.replace(/^([^/]*\/\/)[^/]*@/, "$1");
  return {
    path,
    git: git && { url: bare(git.url), ref: git.ref, depth: git.depth },
    tarball: tarball && { ...tarball, url: bare(tarball.url) },
  };
}

/** A repeat with the same key and body joins the seed that is under way, or that ended in the last minutes. */
export async function seedSandbox(caller: Caller, id: string, request: Seed, key: string = newId("rq")): Promise<void> {
  const { seed, input } = splitSeed(request);
  await gate(caller, id, { action: "sandbox.seed", request: withoutCredentials(seed), bytes: input });
  const params = { id, seed, jobId: await sha256(canonical([id, key, request])) };
  await inSandbox(caller, id, (runner) => runner.poll("sandbox.seed", params, Date.now() + LIMITS.prepareMs, input));
}
