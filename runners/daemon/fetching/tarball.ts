import type { Seed } from "../../../protocol/api/sources.ts";
import { SandplaneError } from "../../../protocol/errors.ts";
import { snapshotRoom } from "../../../protocol/link.ts";
import type { Run } from "../run.ts";
import { bodyOf, type GetOptions, get } from "./http.ts";
import { unpack } from "./unpack.ts";

/** Streams a tarball from its server into the sandbox. */
export async function seedFromUrl(run: Run, seed: Seed, url: URL, options: GetOptions): Promise<void> {
  const { diskMb } = run.limits;
  const tooMuch = (): Error => new SandplaneError("too_large", `it is larger than limits.diskMb (${diskMb})`);
  const answer = await get(url, options);
  try {
    await unpack(run, seed, bodyOf(answer, snapshotRoom(diskMb), tooMuch));
  } finally {
    answer.destroy();
  }
}
