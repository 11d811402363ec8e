import { and } from "drizzle-orm";
import type { PatchSandbox } from "../../protocol/api/sandboxes.ts";
import { withDeadline } from "../../protocol/async.ts";
import { hasCode } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { SandboxReport } from "../../protocol/link.ts";
import type { Caller } from "../access/caller.ts";
import { type SandboxRow, sandboxes } from "../db/schema.ts";
import { RunnerClient } from "../hub/client.ts";
import { recordReports } from "../hub/record.ts";
import { checkPatch } from "../policy/policy.ts";
import { LIVE, NOT_DELETED } from "./deadlines.ts";
import { findSandbox, owned, remember, requireLive } from "./lookup.ts";
import { requireNetwork } from "./placement.ts";
import { inSandbox, liveSandbox, wake } from "./start.ts";

export async function patchSandbox(caller: Caller, id: string, patch: PatchSandbox): Promise<SandboxRow> {
  const { ttlMs, onTtl, idleMs, labels, network } = patch;
  const row = await liveSandbox(caller, id);
  checkPatch(caller, row, patch);
  if (network) await requireNetwork(caller.db, row.runnerId, network);
  const expiresAt = ttlMs && Date.now() + ttlMs;
  // The runner keeps both times by itself, and the network rule, so nothing is promised that it has not heard of.
  if (ttlMs !== undefined || idleMs !== undefined || onTtl || network) {
    await new RunnerClient(caller.env, row.runnerId, undefined, row.tenantId).request("sandbox.update", {
      id,
      idleMs,
      onTtl,
      network,
      expiresInMs: ttlMs,
    });
  } else if (labels === undefined) {
    return row;
  }
  const change = { ttlMs, onTtl, expiresAt, idleMs, labels, network };
  const [changed] = await caller.db
    .update(sandboxes)
    .set(change)
    .where(and(owned(caller, id), LIVE))
    .returning();
  return changed ?? requireLive(await findSandbox(caller, id));
}

/** A pause keeps the processes, frozen. Pausing a stopped sandbox leaves it stopped. */
export async function stopSandbox(caller: Caller, id: string, pause: boolean): Promise<SandboxRow> {
  const { runnerId } = await liveSandbox(caller, id);
  const { result } = await new RunnerClient(caller.env, runnerId).request("sandbox.stop", { id, pause });
  await recordReports(caller.db, runnerId, { sandboxes: [SandboxReport.parse(result)], execs: [] });
  return findSandbox(caller, id);
}

/** The runner is asked whatever the record says, because that may not have heard of a pause or a stop yet. */
export async function resumeSandbox(caller: Caller, id: string): Promise<SandboxRow> {
  try {
    await inSandbox(caller, id, (runner) => runner.request("sandbox.touch", { id, orPaused: false }));
  } catch (error) {
    if (!hasCode(error, "sandbox_paused")) throw error;
    await wake(caller, id, error);
  }
  return findSandbox(caller, id);
}

/** The record changes first, and that frees the quota. A runner that misses the call is told by its hub later. */
export async function deleteSandbox(caller: Caller, id: string): Promise<void> {
  const [deleted] = await caller.db
    .update(sandboxes)
    .set({ state: "deleted", reason: "it was deleted", env: {} })
    .where(and(owned(caller, id), NOT_DELETED))
    .returning();
  const row = deleted ?? (await findSandbox(caller, id));
  remember(row);
  if (row.purgedAt !== null) return;
  const removal = new RunnerClient(caller.env, row.runnerId).attempt("sandbox.delete", { id });
  await withDeadline(removal, LIMITS.silenceMs / 2, () => new Error("it goes on in the background")).catch(() => {});
}
