import type { Seed } from "../../protocol/api/sources.ts";
import { SandplaneError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { toBase64 } from "./base64.ts";

export interface SeedOptions extends Omit<Seed, "tarball"> {
  tarball?: (NonNullable<Seed["tarball"]> & { bytes?: Uint8Array | undefined }) | undefined;
}

/** What fits in a JSON body as base64, beside a sandbox's other settings. */
export const INLINE_TARBALL_BYTES = ((LIMITS.inlineBodyBytes - LIMITS.specBytes) / 4) * 3;

export function encodeSeed(seed: SeedOptions): Seed {
  const { bytes, ...tarball } = seed.tarball ?? {};
  if (bytes === undefined) return seed;
  if (tarball.base64 !== undefined) throw new SandplaneError("invalid", "give a tarball either bytes or base64");
  if (bytes.length > INLINE_TARBALL_BYTES) {
    const advice = "give its url instead, or send it with files.writeArchive";
    throw new SandplaneError("too_large", `a seed's tarball holds at most ${INLINE_TARBALL_BYTES} bytes: ${advice}`);
  }
  return { ...seed, tarball: { ...tarball, base64: toBase64(bytes) } };
}
