import { and, eq, type SQL } from "drizzle-orm";
import type { CreateSandbox, ForkSandbox } from "../../protocol/api/sandboxes.ts";
import { SandplaneError } from "../../protocol/errors.ts";
import { newId } from "../../protocol/ids.ts";
import type { Caller } from "../access/caller.ts";
import { sha256 } from "../access/secrets.ts";
import { runners, type SandboxRow, sandboxes } from "../db/schema.ts";
import { admit, startAllowanceMs, type Unplaced, whyNotAdmitted } from "./admission.ts";
import { applyDeadlines, LIVE } from "./deadlines.ts";
import { differingSource, resolveSources, type Sources } from "./origin.ts";
import { canonical, differingField, resolveSettings } from "./settings.ts";
import { finishStart, inSandbox, liveSandbox } from "./start.ts";
import { FIXED, limitsOf } from "./view.ts";

const MOST_ATTEMPTS = 5;

export interface Created {
  sandbox: SandboxRow;
  /** False when the name or the key led to an earlier one. */
  isNew: boolean;
}

async function draft(
  caller: Caller,
  request: CreateSandbox,
  key: string | undefined,
  sources: Sources,
): Promise<Unplaced> {
  const settings = resolveSettings(request, sources);
  const { origin } = sources;
  const now = Date.now();
  return {
    ...settings,
    ...{ id: newId("sb"), tenantId: caller.tenantId, state: "starting", reason: null, generation: 1 },
    passedOver: [],
    origin,
    fallback: "failed",
    idempotencyKey: key ?? null,
    requestHash: key ? await sha256(canonical({ ...request, wait: undefined, ...origin })) : null,
    ...{ createdAt: now, startBy: now + startAllowanceMs({ origin, generation: 1 }), startedAt: null, purgedAt: null },
    expiresAt: settings.ttlMs && now + settings.ttlMs,
  };
}

async function findEarlier(
  { db, tenantId }: Caller,
  request: CreateSandbox,
  row: Unplaced,
): Promise<SandboxRow | undefined> {
  const find = (where: SQL | undefined): Promise<SandboxRow | undefined> =>
    db
      .select()
      .from(sandboxes)
      .where(and(eq(sandboxes.tenantId, tenantId), where))
      .get();
  const keyed = row.idempotencyKey === null ? undefined : await find(eq(sandboxes.idempotencyKey, row.idempotencyKey));
  if (keyed && keyed.requestHash !== row.requestHash) {
    throw new SandplaneError("conflict", "this Idempotency-Key was used with another body", { sandboxId: keyed.id });
  }
  if (keyed || row.name === null) return keyed;
  const named = await find(and(eq(sandboxes.name, row.name), LIVE));
  const runner =
    named && request.architecture && (await db.select().from(runners).where(eq(runners.id, named.runnerId)).get());
  const field =
    named && (differingField(request, named, runner ? runner.offers : null) ?? differingSource(row.origin, named));
  if (field)
    throw new SandplaneError("conflict", `sandbox ${row.name} exists with another ${field}`, {
      field,
      sandboxId: named.id,
    });
  return named;
}

async function admitOrFind(caller: Caller, request: CreateSandbox, row: Unplaced): Promise<Created> {
  for (let attempt = 1; attempt <= MOST_ATTEMPTS; attempt++) {
    const admitted = await admit(caller.db, row);
    if (admitted) return { sandbox: admitted, isNew: true };
    // What holds the name or the quota may be overdue.
    if (attempt === 1) {
      await applyDeadlines(caller.db);
      continue;
    }
    const earlier = await findEarlier(caller, request, row);
    if (earlier) return { sandbox: earlier, isNew: false };
    const refusal = await whyNotAdmitted(caller.db, row);
    if (refusal) throw refusal;
  }
  throw new SandplaneError("quota_exceeded", "other creates took the room that came free");
}

export async function createSandbox(
  caller: Caller,
  request: CreateSandbox,
  key?: string,
  source?: SandboxRow,
): Promise<Created> {
  const sources = await resolveSources(caller, request, source);
  const row = await draft(caller, request, key, sources);
  const { sandbox, isNew } = await admitOrFind(caller, request, row);
  const started = finishStart(
    caller,
    sandbox,
    canonical(sandbox.origin) === canonical(row.origin) ? sources.filling : undefined,
  );
  if (request.wait !== false) return { sandbox: await started, isNew };
  caller.waitUntil(started);
  return { sandbox, isNew };
}

/** A fork is made on its source's runner, where the files are. Its processes are not copied. */
export async function forkSandbox(caller: Caller, id: string, request: ForkSandbox, key?: string): Promise<Created> {
  const source = await liveSandbox(caller, id);
  await inSandbox(caller, id, (runner) => runner.request("sandbox.touch", { id, orPaused: true }));
  const { profile, labels, runnerLabels, idleMs, isolation, demands, setup } = source;
  const same = {
    profile,
    labels,
    runnerLabels,
    idleMs,
    ...demands,
    image: source.image,
    isolation,
    network: FIXED.network,
    readOnlyRoot: setup.readOnlyRoot,
    mounts: setup.mounts,
  };
  const merged = { env: { ...source.env, ...request.env }, limits: { ...limitsOf(source), ...request.limits } };
  return createSandbox(caller, { ...same, ...request, ...merged }, key, source);
}
