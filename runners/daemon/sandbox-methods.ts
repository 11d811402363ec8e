import { sleep } from "../../protocol/async.ts";
import { NO_BYTES } from "../../protocol/bytes.ts";
import { type Call, Channel } from "../../protocol/call.ts";
import { SandplaneError } from "../../protocol/errors.ts";
import type { Polled, Preparation, SandboxMethods, SandboxSpec } from "../../protocol/link.ts";
import type { Handlers } from "../../protocol/peer.ts";
import type { Fetching } from "./fetching/index.ts";
import { Jobs } from "./jobs.ts";
import type { Run } from "./run.ts";
import type { Prepare } from "./sandbox.ts";
import { sandboxReport } from "./sandbox-record.ts";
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

  function preparing({ tenantId }: SandboxSpec, preparation: Preparation, tarball: Uint8Array): Prepare {
    const { login, forkOf, snapshot, seed, artifacts } = preparation;
    const fill: Prepare["fill"] = async (run, signal) => {
      if (forkOf) {
        const source = sandboxes.running(forkOf, "or paused");
        await copyFiles(source, run, signal);
        fetching.copyArtifacts(source.slot, run.slot);
      }
      if (snapshot) await snapshots.restore(run, snapshot.id, snapshot, signal);
      if (artifacts) await fetching.provideArtifacts(run.slot, tenantId, artifacts, signal);
      if (seed) await fetching.seed(run, seed, tarball, signal);
    };
    const imageId = forkOf && sandboxes.get(forkOf).record.imageId;
    return { login, imageId, fill: forkOf || snapshot || seed || artifacts ? fill : undefined };
  }

  /** A fork's source must not idle out while the fork's guest starts. */
  function keepingAwake(id: string | undefined, start: Promise<null>): Promise<null> {
    return sandboxes.find(id ?? "")?.run?.use(start) ?? start;
  }

  /** A job's failure is remembered, so one whose guest has gone must not look like a cut link, which is retried. */
  async function pollIn<T>(
    { id, jobId, or }: { id: string; jobId: string; or?: "or paused" },
    work: (run: Run, signal: AbortSignal) => Promise<T>,
  ): Promise<Polled<T>> {
    if (!jobs.has(jobId)) await sandboxes.find(id)?.settled();
    return jobs.poll(jobId, () => {
      const run = sandboxes.running(id, or);
      return run
        .job((signal) => work(run, signal))
        .catch((error) => {
          if (!run.peer.closed) throw error;
          throw new SandplaneError("conflict", `sandbox ${id} was stopped or deleted before this finished`);
        });
    });
  }

  return {
    "sandbox.start": async ({ preparation, ...spec }, call) => {
      const start = (prepare?: Prepare): Promise<null> => sandboxes.start(spec, prepare).then(() => null);
      if (!preparation) return { done: true, value: await start() };
      const tarball = await inputOf(call);
      if (preparation !== "awaited")
        return jobs.poll(spec.id, () => keepingAwake(preparation.forkOf, start(preparing(spec, preparation, tarball))));
      // Only the request that created it knows how to fill it, and that may not have arrived yet.
      if (!jobs.has(spec.id) && !sandboxes.known(spec.id)) return sleep(ASK_AGAIN_MS).then(() => ({ done: false }));
      return jobs.poll(spec.id, start);
    },
    "sandbox.touch": async ({ id, orPaused }) => {
      await sandboxes.find(id)?.settled();
      sandboxes.running(id, orPaused ? "or paused" : undefined).expectCall();
      return null;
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
      return pollIn({ id, jobId }, (run, signal) => fetching.seed(run, seed, tarball, signal).then(() => null));
    },
    "sandbox.snapshot": ({ id, snapshotId }) =>
      pollIn({ id, jobId: snapshotId, or: "or paused" }, (run, signal) => snapshots.take(run, snapshotId, signal)),
  };
}
