import { and, eq, sql } from "drizzle-orm";
import { hasCode, SandplaneError } from "../../protocol/errors.ts";
import type { SandboxSpec } from "../../protocol/link.ts";
import type { Caller } from "../access/caller.ts";
import { disclose } from "../db/database.ts";
import { type SandboxRow, sandboxes } from "../db/schema.ts";
import { RunnerClient } from "../hub/client.ts";
import { cpuRefusal } from "../usage/budgets.ts";
import { needsFilling, placeAgain, readmit, whyNotReadmitted } from "./admission.ts";
import { applyDeadlines, STARTING, startGivenUp } from "./deadlines.ts";
import { type Address, findSandbox, remember, rememberedAddress, requireLive } from "./lookup.ts";
import type { Filling } from "./origin.ts";
import { limitsOf } from "./view.ts";

const MOST_RUNNERS_TRIED = 3;
const MOST_WAKES = 5;

function specOf(row: SandboxRow): SandboxSpec {
  const { id, tenantId, isolation, image, generation, env, idleMs, expiresAt, onTtl } = row;
  return {
    id,
    tenantId,
    setup: { ...row.setup, isolation, image },
    network: row.network,
    secrets: row.secrets,
    generation,
    env,
    idleMs,
    onTtl,
    limits: limitsOf(row),
    expiresInMs: expiresAt && expiresAt - Date.now(),
  };
}

async function startOnRunner(caller: Caller, row: SandboxRow, filling?: Filling): Promise<SandboxRow> {
  const { db, env } = caller;
  const thisStart = and(
    eq(sandboxes.id, row.id),
    eq(sandboxes.runnerId, row.runnerId),
    eq(sandboxes.generation, row.generation),
    STARTING,
  );
  const runner = new RunnerClient(env, row.runnerId, undefined, row.tenantId);
  try {
    const preparation = needsFilling(row) ? (filling?.preparation ?? "awaited") : undefined;
    await runner.poll("sandbox.start", { ...specOf(row), preparation }, row.startBy, filling?.input);
  } catch (cause) {
    const error = disclose(cause);
    const movable =
      row.startedAt === null &&
      (filling || !needsFilling(row)) &&
      hasCode(error, "runner_offline", "no_runner") &&
      row.passedOver.length + 1 < MOST_RUNNERS_TRIED;
    const moved = movable ? await placeAgain(db, row) : undefined;
    if (moved) return startOnRunner(caller, moved, filling);
    const [ended] = await db.update(sandboxes).set(startGivenUp(error.message)).where(thisStart).returning();
    // The hub repeats this until the runner confirms it.
    if (ended?.state === "failed") caller.waitUntil(runner.attempt("sandbox.delete", { id: row.id }));
    // Another request may have moved it, or the runner's report may have come where its answer did not.
    const current = ended ?? (await findSandbox(caller, row.id));
    if (current.state !== row.fallback) return finishStart(caller, requireLive(current), filling);
    const { field, retryAfterMs } = error.details;
    throw new SandplaneError(error.code, error.message, { field, retryAfterMs, sandboxId: row.id });
  }
  const [started] = await db
    .update(sandboxes)
    .set({ state: "running", reason: null, startedAt: sql`coalesce(${sandboxes.startedAt}, ${Date.now()})` })
    .where(thisStart)
    .returning();
  if (!started) return finishStart(caller, requireLive(await findSandbox(caller, row.id)));
  remember(started);
  return started;
}

/** Sees an admitted start through. Any number of requests may do this at once, for the runner starts it only once. */
export async function finishStart(caller: Caller, row: SandboxRow, filling?: Filling): Promise<SandboxRow> {
  if (row.state !== "starting") return row;
  const start = startOnRunner(caller, row, filling);
  caller.waitUntil(start);
  return start;
}

export async function liveSandbox(caller: Caller, id: string): Promise<SandboxRow> {
  return finishStart(caller, requireLive(await findSandbox(caller, id)));
}

/** Starts a sandbox again, given its runner's word that it is stopped or paused. */
export async function wake(caller: Caller, id: string, word: SandplaneError): Promise<void> {
  const generation = Number(word.details.generation) || 0;
  const idle = ({ state }: SandboxRow): boolean => state === "stopped" || state === "paused";
  const row = requireLive(await findSandbox(caller, id));
  const underWay = !idle(row) && row.generation > generation;
  const spent = !underWay && cpuRefusal(caller);
  if (spent) throw spent;
  const admit = (): Promise<SandboxRow | undefined> =>
    readmit(caller.db, row, generation, word.code === "sandbox_paused" ? "paused" : "stopped");
  // What holds the quota may be overdue.
  const admitted = underWay ? row : ((await admit()) ?? (await applyDeadlines(caller.db).then(admit)));
  const current = admitted ?? requireLive(await findSandbox(caller, id));
  // If the generation has moved on, another request has had its turn, and the caller asks the runner again.
  if (!admitted && idle(current) && current.generation === row.generation)
    throw await whyNotReadmitted(caller.db, current);
  await finishStart(caller, current);
}

/** Makes a call that needs the sandbox's guest. While it is running and known to this isolate, D1 is not touched. */
export async function inSandbox<T>(
  caller: Caller,
  id: string,
  call: (runner: RunnerClient, address: Address) => Promise<T>,
): Promise<T> {
  const address = rememberedAddress(caller, id) ?? (await liveSandbox(caller, id));
  for (let wakes = 0; ; wakes++) {
    try {
      return await call(new RunnerClient(caller.env, address.runnerId, caller.signal, address.tenantId), address);
    } catch (error) {
      if (!hasCode(error, "sandbox_stopped") || wakes === MOST_WAKES) throw error;
      await wake(caller, id, error);
    }
  }
}
