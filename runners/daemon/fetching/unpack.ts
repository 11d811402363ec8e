import type { Seed } from "../../../protocol/api/sources.ts";
import { Channel } from "../../../protocol/call.ts";
import { hasCode } from "../../../protocol/errors.ts";
import { WORKSPACE } from "../../../protocol/guest.ts";
import type { Run } from "../run.ts";

/** Has the sandbox's own guest unpack a tar into the seed's folder. */
export async function unpack(run: Run, seed: Seed, tar: AsyncIterable<Uint8Array> | Uint8Array[]): Promise<void> {
  const params = {
    path: seed.path ?? WORKSPACE,
    stripComponents: seed.tarball?.stripComponents,
    keepCompanions: !seed.tarball,
  };
  const call = run.peer.open("archive.unpack", params);
  const send = async (): Promise<void> => {
    for await (const bytes of tar) await call.send(Channel.data, bytes);
    call.end();
  };
  try {
    // Both at once, so that the guest's refusal does not wait for a slow server's next bytes.
    await Promise.all([send(), call.result]);
  } catch (error) {
    // An archive that the guest refuses is a failed source, not a bad request or a matter of policy.
    throw hasCode(error, "invalid", "forbidden") ? new Error(error.message) : error;
  } finally {
    call.cancel();
  }
}
