import { and, desc, eq, isNull, ne, or, type SQL } from "drizzle-orm";
import type { SQLiteUpdateSetSource } from "drizzle-orm/sqlite-core";
import type { Page } from "../../protocol/api/common.ts";
import type { CreateRunner, NewRunner, Runner } from "../../protocol/api/runners.ts";
import { SandplaneError } from "../../protocol/errors.ts";
import { newId, newSecret } from "../../protocol/ids.ts";
import type { Caller } from "../access/caller.ts";
import { sha256 } from "../access/secrets.ts";
import { findTenant } from "../access/tenants.ts";
import { maxOf, usedOf } from "../db/allowance.ts";
import { isoTime } from "../db/database.ts";
import { type RunnerRow, runners, sandboxes } from "../db/schema.ts";
import { type PageRequest, page, pastCursor } from "../http/paging.ts";
import { hubOf } from "../hub/client.ts";
import { abandon } from "../hub/record.ts";
import { hasScope, requireScope } from "../policy/policy.ts";

/** Shared runners, and the tenant's own. */
export function usableBy(tenantId: string): SQL | undefined {
  return or(isNull(runners.tenantId), eq(runners.tenantId, tenantId));
}

function visibleTo(caller: Caller): SQL | undefined {
  return hasScope(caller, "admin") ? undefined : usableBy(caller.tenantId);
}

export function viewRunner(caller: Caller, row: RunnerRow): Runner {
  const { id, name, state, tenantId, labels, isolation, enforcement, offers, draining } = row;
  const isAdmin = hasScope(caller, "admin");
  return {
    ...{ id, name, tenantId, labels, isolation, enforcement, draining },
    state: state === "removed" ? "offline" : state,
    offers: offers && {
      ...offers,
      mountRoots: offers.mountRoots.filter((root) => isAdmin || root.tenantId === caller.tenantId),
    },
    capacity: maxOf(row),
    // A shared runner's load would show what other tenants are doing.
    used: tenantId !== null || isAdmin ? usedOf(row) : null,
    createdAt: isoTime(row.createdAt),
    connectedAt: isoTime(row.connectedAt),
    rotatedAt: isoTime(row.rotatedAt),
  };
}

async function find(caller: Caller, id: string, also?: SQL): Promise<RunnerRow> {
  const row = await caller.db
    .select()
    .from(runners)
    .where(and(eq(runners.id, id), visibleTo(caller), also))
    .get();
  if (!row) throw new SandplaneError("not_found", `there is no runner ${id}`);
  return row;
}

/** A runner that the caller may change: its tenant's own, or for an admin any. */
export async function findManaged(caller: Caller, id: string): Promise<RunnerRow> {
  const row = await find(caller, id, ne(runners.state, "removed"));
  if (row.tenantId === null) requireScope(caller, "admin");
  return row;
}

export async function updateRunner(
  caller: Caller,
  id: string,
  change: SQLiteUpdateSetSource<typeof runners>,
): Promise<RunnerRow> {
  await findManaged(caller, id);
  const [row] = await caller.db
    .update(runners)
    .set(change)
    .where(and(eq(runners.id, id), ne(runners.state, "removed")))
    .returning();
  if (!row) throw new SandplaneError("not_found", `there is no runner ${id}`);
  return row;
}

/** Placement reads the flag in the statement that admits, so nothing new lands there once this has answered. */
export async function setDraining(caller: Caller, id: string, draining: boolean): Promise<Runner> {
  return viewRunner(caller, await updateRunner(caller, id, { draining }));
}

export async function createRunner(caller: Caller, { name, labels = {}, tenantId }: CreateRunner): Promise<NewRunner> {
  const shared = tenantId === undefined && hasScope(caller, "admin");
  const owner = shared ? null : (await findTenant(caller, tenantId ?? caller.tenantId)).id;
  const token = newSecret("spj");
  const values = {
    id: newId("rn"),
    name,
    labels,
    tenantId: owner,
    joinHash: await sha256(token),
    createdAt: Date.now(),
  };
  return {
    ...viewRunner(
      caller,
      await caller.db
        .insert(runners)
        .values({ ...values, state: "pending" })
        .returning()
        .get(),
    ),
    token,
  };
}

export async function getRunner(caller: Caller, id: string): Promise<Runner> {
  return viewRunner(caller, await find(caller, id, ne(runners.state, "removed")));
}

export function listRunners(caller: Caller, query: PageRequest): Promise<Page<Runner>> {
  const where = and(visibleTo(caller), ne(runners.state, "removed"), pastCursor(runners.id, query));
  return page(caller.db.select().from(runners).where(where).orderBy(desc(runners.id)), query, (row) =>
    viewRunner(caller, row),
  );
}

/** Its sandboxes fail and their running execs are lost. Their files stay on the host. */
export async function removeRunner(caller: Caller, id: string): Promise<void> {
  const { db, env } = caller;
  const { tenantId } = await find(caller, id);
  if (tenantId === null) requireScope(caller, "admin");
  const its = and(eq(sandboxes.runnerId, id), isNull(sandboxes.purgedAt));
  await db.batch([
    db.update(runners).set({ state: "removed" }).where(eq(runners.id, id)),
    ...abandon(db, its, "its runner was removed"),
    db.update(sandboxes).set({ purgedAt: Date.now(), env: {} }).where(its),
  ]);
  await hubOf(env, id).remove();
}
