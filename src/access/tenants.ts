import { desc, eq } from "drizzle-orm";
import type { Budgets, CreateTenant, PatchTenant, Quota, Tenant } from "../../protocol/api/access.ts";
import type { Page } from "../../protocol/api/common.ts";
import { SandplaneError } from "../../protocol/errors.ts";
import { newId } from "../../protocol/ids.ts";
import { maxOf, toMaxima, toMillicpus, usedOf } from "../db/allowance.ts";
import { isoTime } from "../db/database.ts";
import { type TenantRow, tenants } from "../db/schema.ts";
import { type PageRequest, page, pastCursor } from "../http/paging.ts";
import { hasScope } from "../policy/policy.ts";
import { applyDeadlines } from "../sandboxes/deadlines.ts";
import type { Caller } from "./caller.ts";
import { forgetLeases } from "./lease.ts";

const DEFAULT_QUOTA: Quota = { sandboxes: 1000, cpus: 256, memoryMb: 262_144 };

function budgetsOf<From extends Partial<Budgets>>(from: From): Pick<From, keyof Budgets> {
  const { execs, cpuSecondsPerDay, snapshotMb, requestsPerSecond } = from;
  return { execs, cpuSecondsPerDay, snapshotMb, requestsPerSecond };
}

export function viewTenant(row: TenantRow): Tenant {
  const quota = { ...maxOf(row), ...budgetsOf(row) };
  return { id: row.id, name: row.name, quota, used: usedOf(row), createdAt: isoTime(row.createdAt) };
}

/** Only an admin can see a tenant other than its own. */
export async function findTenant(caller: Caller, id: string): Promise<TenantRow> {
  const visible = id === caller.tenantId || hasScope(caller, "admin");
  const row = visible ? await caller.db.select().from(tenants).where(eq(tenants.id, id)).get() : undefined;
  if (!row) throw new SandplaneError("not_found", `there is no tenant ${id}`);
  return row;
}

export async function createTenant({ db }: Caller, { name, quota = {} }: CreateTenant): Promise<Tenant> {
  const maxima = { ...toMaxima({ ...DEFAULT_QUOTA, ...quota }), ...budgetsOf(quota) };
  const values = { id: newId("tn"), name, createdAt: Date.now(), ...maxima };
  const [row] = await db.insert(tenants).values(values).onConflictDoNothing().returning();
  if (!row) throw new SandplaneError("conflict", `a tenant is already named ${name}`, { field: "name" });
  return viewTenant(row);
}

export async function getTenant(caller: Caller, id: string): Promise<Tenant> {
  await applyDeadlines(caller.db);
  return viewTenant(await findTenant(caller, id));
}

export async function listTenants({ db }: Caller, query: PageRequest): Promise<Page<Tenant>> {
  await applyDeadlines(db);
  return page(
    db.select().from(tenants).where(pastCursor(tenants.id, query)).orderBy(desc(tenants.id)),
    query,
    viewTenant,
  );
}

/** A quota below what is in use ends nothing, and admits nothing more. */
export async function patchTenant(caller: Caller, id: string, { quota }: PatchTenant): Promise<Tenant> {
  const { sandboxes, cpus, memoryMb } = quota;
  // Only what is named is written, so that concurrent changes to the rest hold. A statement must set something.
  const change = {
    maxSandboxes: sandboxes ?? tenants.maxSandboxes,
    maxMillicpus: cpus && toMillicpus(cpus),
    maxMemoryMb: memoryMb,
    ...budgetsOf(quota),
  };
  await caller.db.update(tenants).set(change).where(eq(tenants.id, id));
  forgetLeases();
  return getTenant(caller, id);
}
