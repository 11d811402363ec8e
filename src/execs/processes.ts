import type { CreateExec } from "../../protocol/api/execs.ts";
import { Channel } from "../../protocol/call.ts";
import { type Listing, ProcessList, type ProcessRef } from "../../protocol/processes.ts";
import type { Caller } from "../access/caller.ts";
import { inSandbox } from "../sandboxes/start.ts";
import { payerOf } from "../usage/budgets.ts";
import { admitExec } from "./execs.ts";
import { Follower, fromRunner } from "./follower.ts";

/** Starts an exec and follows it, in one call to the runner. Nobody waits for it, so the longest wait does not apply. */
export async function startProcess(
  caller: Caller,
  sandboxId: string,
  request: Omit<CreateExec, "wait" | "stdin">,
  listing: Omit<Listing, "envNames">,
): Promise<Follower> {
  const { ref, process: spec } = await admitExec(caller, sandboxId, { ...request, wait: false });
  const process = { ...spec, listing: { ...listing, envNames: Object.keys(spec.env ?? {}) } };
  return inSandbox(caller, sandboxId, (runner, { runnerId }) =>
    Follower.open(runner, { ...ref, process, payer: payerOf(caller, runnerId) }),
  );
}

/** From the first byte that no client has had. */
export function followProcess(caller: Caller, ref: ProcessRef): Promise<Follower> {
  return inSandbox(caller, ref.sandboxId, (runner) => Follower.open(runner, ref));
}

export async function findProcess(caller: Caller, ref: ProcessRef): Promise<void> {
  await inSandbox(caller, ref.sandboxId, (runner) => runner.request("process.find", ref));
}

export function listProcesses(caller: Caller, sandboxId: string): Promise<ProcessList> {
  return inSandbox(caller, sandboxId, async (runner) =>
    fromRunner(ProcessList, (await runner.request("process.list", { sandboxId })).output[Channel.data]),
  );
}
