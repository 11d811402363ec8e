import type { Seed } from "../../protocol/api/sources.ts";
import { newId } from "../../protocol/ids.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Caller } from "../access/caller.ts";
import { fromBase64 } from "../http/parse.ts";
import { inSandbox } from "./start.ts";

/** An inline tarball travels as the call's input, not in its parameters. */
export function splitSeed(seed: Seed): { seed: Seed; input?: Uint8Array } {
  const { base64, ...tarball } = seed.tarball ?? {};
  return base64 === undefined
    ? { seed }
    : { seed: { ...seed, tarball }, input: fromBase64(base64, "seed.tarball.base64") };
}

export async function seedSandbox(caller: Caller, id: string, request: Seed): Promise<void> {
  const { seed, input } = splitSeed(request);
  const params = { id, seed, jobId: newId("rq") };
  await inSandbox(caller, id, (runner) => runner.poll("sandbox.seed", params, Date.now() + LIMITS.prepareMs, input));
}
