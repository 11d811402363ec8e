import { eq, sql } from "drizzle-orm";
import { hasCode, SandplaneError } from "../../../../protocol/errors.ts";
import type { Caller } from "../../../access/caller.ts";
import { detailsOf } from "../../../audit/details.ts";
import { type E2bSettings, type SandboxRow, sandboxes } from "../../../db/schema.ts";
import { RunnerClient } from "../../../hub/client.ts";
import { deleteSandbox, patchSandbox, resumeSandbox, stopSandbox } from "../../../sandboxes/change.ts";
import { findSandbox } from "../../../sandboxes/lookup.ts";
import { finishStart } from "../../../sandboxes/start.ts";
import { networkOf } from "./network.ts";
import { type Connect, DEFAULT_TIMEOUT_MS, type UpdateNetwork } from "./requests.ts";

/** E2B keeps no record of a sandbox that has ended. */
export async function findExisting(caller: Caller, id: string): Promise<SandboxRow> {
  const row = await findSandbox(caller, id);
  if (row.state !== "deleted" && row.state !== "failed") return row;
  throw new SandplaneError("not_found", `sandbox ${id} is gone: ${row.reason}`);
}

/** The runner is asked, because the record may not have heard yet that a timeout has paused it. */
async function findNow(caller: Caller, id: string): Promise<SandboxRow> {
  const row = await finishStart(caller, await findExisting(caller, id));
  try {
    await new RunnerClient(caller.env, row.runnerId).request("sandbox.touch", { id, orPaused: false });
    return { ...row, state: "running" };
  } catch (error) {
    if (!hasCode(error, "sandbox_paused", "sandbox_stopped")) throw error;
    return { ...row, state: error.code === "sandbox_paused" ? "paused" : "stopped" };
  }
}

/** A stopped one counts, for any call starts it again. */
export async function findRunning(caller: Caller, id: string, code: "not_found" | "conflict"): Promise<SandboxRow> {
  const row = await findNow(caller, id);
  if (row.state === "paused") throw new SandplaneError(code, `sandbox ${id} is paused: connect to it first`);
  return row;
}

/** A sandbox that was made through another door has no settings, and gets none. */
async function keep<Key extends keyof E2bSettings>(
  caller: Caller,
  id: string,
  key: Key,
  value: E2bSettings[Key],
): Promise<void> {
  const e2b = sql`json_set(${sandboxes.e2b}, ${`$.${key}`}, json(${JSON.stringify(value ?? null)}))`;
  await caller.db.update(sandboxes).set({ e2b }).where(eq(sandboxes.id, id));
}

export async function kill(caller: Caller, id: string): Promise<void> {
  const { state } = await findSandbox(caller, id);
  await deleteSandbox(caller, id);
  if (state === "deleted") throw new SandplaneError("not_found", `sandbox ${id} is gone`);
}

/** A paused sandbox does not expire. Without `memory`, its processes are ended when it resumes. */
export async function pause(caller: Caller, id: string, memory: boolean): Promise<void> {
  await findRunning(caller, id, "conflict");
  await stopSandbox(caller, id, true);
  await Promise.all([
    patchSandbox(caller, id, { ttlMs: null }),
    keep(caller, id, "paused", { at: Date.now(), memory }),
  ]);
}

export function resumesCold({ e2b }: SandboxRow): boolean {
  return e2b?.paused ? !e2b.paused.memory : Boolean(e2b?.coldAutoPause);
}

/** The TTL comes last: a resume that is refused must not leave a paused sandbox to expire. */
export async function resume(caller: Caller, row: SandboxRow, ttlMs: number | undefined, cold: boolean): Promise<void> {
  if (cold) await stopSandbox(caller, row.id, false);
  await resumeSandbox(caller, row.id);
  await Promise.all([patchSandbox(caller, row.id, { ttlMs }), row.e2b?.paused && keep(caller, row.id, "paused", null)]);
}

/** It never shortens a life, so a sandbox that was made with no end gets none. */
export async function extend(caller: Caller, { id, expiresAt, e2b }: SandboxRow, ttlMs: number): Promise<void> {
  if ((expiresAt ?? (e2b ? 0 : Infinity)) < Date.now() + ttlMs) await patchSandbox(caller, id, { ttlMs });
}

export async function connect(
  caller: Caller,
  id: string,
  { timeout = DEFAULT_TIMEOUT_MS, memory = true, autoPause }: Connect,
): Promise<{ row: SandboxRow; resumed: boolean }> {
  const row = await findNow(caller, id);
  const resumed = row.state !== "running";
  if (resumed) await resume(caller, row, undefined, !memory || resumesCold(row));
  await extend(caller, row, timeout);
  if (autoPause !== undefined) await patchSandbox(caller, id, { onTtl: autoPause ? "pause" : "delete" });
  return { row, resumed };
}

export async function updateNetwork(caller: Caller, id: string, asked: UpdateNetwork): Promise<void> {
  const network = networkOf(asked);
  caller.note?.({ details: detailsOf({ network }) });
  await findRunning(caller, id, "conflict");
  await patchSandbox(caller, id, { network });
  const { allowOut, denyOut, allow_internet_access } = asked;
  await keep(caller, id, "egress", { allowOut, denyOut, allow_internet_access });
}
