import { and, eq, type SQL } from "drizzle-orm";
import type { CreateSandbox, ForkSandbox } from "../../protocol/api/sandboxes.ts";
import { canonical } from "../../protocol/canonical.ts";
import { SandplaneError } from "../../protocol/errors.ts";
import { newId } from "../../protocol/ids.ts";
import { ROOM_RETRY_MS } from "../../protocol/usage.ts";
import { actorOf, type Caller } from "../access/caller.ts";
import { sha256 } from "../access/secrets.ts";
import { requireApproval } from "../approvals/gate.ts";
import { runners, type SandboxRow, sandboxes } from "../db/schema.ts";
import { applyProfile, createIsGated, maySee, profileNameFor, requireUnbound } from "../policy/policy.ts";
import { findProfile } from "../policy/profiles.ts";
import { anyIsBound } from "../secrets/secrets.ts";
import { cpuRefusal } from "../usage/budgets.ts";
import { admit, startAllowanceMs, type Unplaced, whyNotAdmitted } from "./admission.ts";
import { applyDeadlines, LIVE } from "./deadlines.ts";
import { differingSource, resolveSources, type Sources } from "./origin.ts";
import { differingField, resolveSettings, type Settings } from "./settings.ts";
import { finishStart, inSandbox, liveSandbox } from "./start.ts";
import { limitsOf } from "./view.ts";

const MOST_ATTEMPTS = 5;

export interface Created {
  sandbox: SandboxRow;
  /** False when the name or the key led to an earlier one. */
  isNew: boolean;
}

/** What a front door stores with a sandbox. */
type Extra = Partial<Pick<SandboxRow, "e2b" | "passHolders">>;

async function draft(
  caller: Caller,
  request: CreateSandbox,
  key: string | undefined,
  settings: Settings,
  { origin }: Sources,
  { e2b, passHolders }: Extra,
): Promise<Unplaced> {
  const now = Date.now();
  return {
    ...settings,
    ...{ id: newId("sb"), tenantId: caller.tenantId, state: "starting", reason: null, generation: 1 },
    createdBy: actorOf(caller),
    ...{ e2b: e2b ?? null, passHolders: passHolders ?? null },
    passedOver: [],
    origin,
    fallback: "failed",
    idempotencyKey: key ?? null,
    requestHash: key ? await sha256(canonical({ ...request, wait: undefined, ...origin, ...(e2b && { e2b }) })) : null,
    ...{ createdAt: now, startBy: now + startAllowanceMs({ origin, generation: 1 }), startedAt: null, purgedAt: null },
    expiresAt: settings.ttlMs && now + settings.ttlMs,
  };
}

async function findEarlier(caller: Caller, request: CreateSandbox, row: Unplaced): Promise<SandboxRow | undefined> {
  const { db, tenantId } = caller;
  const find = (where: SQL | undefined): Promise<SandboxRow | undefined> =>
    db
      .select()
      .from(sandboxes)
      .where(and(eq(sandboxes.tenantId, tenantId), where))
      .get()
      .then((found) => {
        if (!found || maySee(caller, found)) return found;
        throw new SandplaneError("conflict", "the name or key is taken by a sandbox that this token cannot use");
      });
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
  throw new SandplaneError("quota_exceeded", "other creates took the room that came free", {
    retryAfterMs: ROOM_RETRY_MS,
  });
}

export async function createSandbox(
  caller: Caller,
  request: CreateSandbox,
  key?: string,
  source?: SandboxRow,
  extra: Extra = {},
): Promise<Created> {
  const name = profileNameFor(caller, request.profile);
  const profile = await findProfile(caller, name);
  if (!profile) throw new SandplaneError("invalid", `profile: there is no profile ${name}`, { field: "profile" });
  const sources = await resolveSources(caller, request, profile, source);
  const applied = applyProfile(caller, profile, request, sources.diskMb);
  const boundSecrets = (await anyIsBound(caller, applied.secrets ?? [])) || undefined;
  const settings = resolveSettings(applied, profile, { image: source?.image ?? sources.image, boundSecrets });
  const row = await draft(caller, request, key, settings, sources, extra);
  const spent = cpuRefusal(caller);
  if (spent && !(await findEarlier(caller, request, row))) throw spent;
  const gated = createIsGated(row.tier, row.setup.mounts);
  if (gated) await applyDeadlines(caller.db);
  // If one is found, nothing is admitted: it may be gone by then, and a new one would lack its approval.
  const earlier = gated ? await findEarlier(caller, request, row) : undefined;
  if (gated && !earlier) {
    // Nobody should be asked to approve what cannot be made.
    const refusal = await whyNotAdmitted(caller.db, row);
    if (refusal) throw refusal;
    const { demands, setup, network, runnerLabels } = row;
    const shown = {
      mounts: setup.mounts,
      profile: name,
      image: demands.image,
      network,
      runnerLabels,
      forkOf: source?.id,
    };
    await requireApproval(caller, null, {
      action: "sandbox.create",
      request: shown,
      unshown: [{ ...request, seed: undefined }, row.origin],
    });
  }
  const { sandbox, isNew } = earlier ? { sandbox: earlier, isNew: false } : await admitOrFind(caller, request, row);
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
export async function forkSandbox(
  caller: Caller,
  id: string,
  request: ForkSandbox,
  key?: string,
  extra?: Extra,
): Promise<Created> {
  requireUnbound(caller);
  const source = await liveSandbox(caller, id);
  await inSandbox(caller, id, (runner) => runner.request("sandbox.touch", { id, orPaused: true }));
  const { profile, labels, runnerLabels, idleMs, isolation, network, tier, secrets, rules } = source;
  const { architecture, minEnforcement } = source.demands;
  const { readOnlyRoot, mounts } = source.setup;
  const inherited = { runnerLabels, idleMs, isolation, minEnforcement, network, tier, secrets, readOnlyRoot, mounts };
  // What its profile locked comes from the profile again.
  const free = Object.entries(inherited).filter(([field]) => !rules.locked.includes(field as keyof typeof inherited));
  const merged = { env: { ...source.env, ...request.env }, limits: { ...limitsOf(source), ...request.limits } };
  return createSandbox(
    caller,
    { profile, labels, architecture, ...Object.fromEntries(free), ...request, ...merged },
    key,
    source,
    extra,
  );
}
