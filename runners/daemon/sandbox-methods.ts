import { sleep } from "../../protocol/async.ts";
import { NO_BYTES } from "../../protocol/bytes.ts";
import { type Call, Channel } from "../../protocol/call.ts";
import type { Preparation, SandboxMethods } from "../../protocol/link.ts";
import type { Handlers } from "../../protocol/peer.ts";
import type { Fetching } from "./fetching/index.ts";
import { Jobs } from "./jobs.ts";
import type { Run } from "./run.ts";
import { sandboxReport } from "./sandbox.ts";
import type { Sandboxes } from "./sandboxes.ts";
import { copyFiles, type Snapshots } from "./snapshots.ts";

const ASK_AGAIN_MS = 500;

const inputOf = async (call: Call): Promise<Uint8Array> => (await call.collect())[Channel.data] ?? NO_BYTES;

/** What the control plane can ask about a sandbox as a whole. */
export function sandboxMethods(
  sandboxes: Sandboxes,
  snapshots: Snapshots,
  fetching: Fetching,
): Handlers<SandboxMethods> {
  const jobs = new Jobs();

  async function prepare(run: Run, preparation: Preparation, tarball: Uint8Array): Promise<void> {
    const { forkOf, snapshot, seed, artifacts, tenantId } = preparation;
    if (forkOf) {
      const source = sandboxes.running(forkOf, "or paused");
      await copyFiles(source, run);
      fetching.copyArtifacts(source.slot, run.slot);
    }
    if (snapshot) await snapshots.restore(run, snapshot.id, snapshot);
    if (artifacts) await fetching.provideArtifacts(run.slot, tenantId, artifacts, run.signal);
    if (seed) await fetching.seed(run, seed, tarball, run.signal);
  }

  return {
    "sandbox.start": async ({ preparation, ...spec }, call) => {
      if (!preparation) return { done: true, value: await sandboxes.start(spec).then(() => null) };
      const tarball = await inputOf(call);
      if (preparation !== "awaited") {
        return jobs.poll(spec.id, () =>
          sandboxes.start(spec, (run) => prepare(run, preparation, tarball)).then(() => null),
        );
      }
      // Only the request that created it knows how to fill it, and that may not have arrived yet.
      if (!jobs.has(spec.id) && !sandboxes.known(spec.id)) return sleep(ASK_AGAIN_MS).then(() => ({ done: false }));
      return jobs.poll(spec.id, () => sandboxes.start(spec).then(() => null));
    },
    "sandbox.touch": async ({ id, orPaused }) => {
      await sandboxes.find(id)?.settled();
      return sandboxes.running(id, orPaused ? "or paused" : undefined).use(Promise.resolve(null));
    },
    "sandbox.update": async ({ id, ...lifetime }) => {
      await sandboxes.get(id).update(lifetime);
      return null;
    },
    "sandbox.stop": async ({ id, pause }) => {
      const sandbox = sandboxes.get(id);
      await (pause ? sandbox.pause("it was paused") : sandbox.stop("it was stopped"));
      return sandboxReport(sandbox.record);
    },
    "sandbox.delete": ({ id }) => sandboxes.delete(id).then(() => null),
    "sandbox.seed": async ({ id, jobId, seed }, call) => {
      const tarball = await inputOf(call);
      const run = jobs.has(jobId) ? undefined : sandboxes.running(id);
      return jobs.poll(jobId, async () => (await run?.use(fetching.seed(run, seed, tarball, run.signal))) ?? null);
    },
    "sandbox.snapshot": ({ id, snapshotId }) =>
      jobs.poll(snapshotId, () => snapshots.take(sandboxes.running(id, "or paused"), snapshotId)),
  };
}
