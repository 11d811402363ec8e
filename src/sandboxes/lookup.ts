import { and, desc, eq, inArray, type SQL, sql } from "drizzle-orm";
import type { Page } from "../../protocol/api/common.ts";
import type { Sandbox, SandboxQuery } from "../../protocol/api/sandboxes.ts";
import { SandplaneError } from "../../protocol/errors.ts";
import type { Caller } from "../access/caller.ts";
import { Cache } from "../cache.ts";
import { type SandboxRow, sandboxes } from "../db/schema.ts";
import { page, pastCursor } from "../http/paging.ts";
import { maySee } from "../policy/policy.ts";
import { applyDeadlines, isOverdue, NOT_DELETED } from "./deadlines.ts";
import { viewSandbox } from "./view.ts";

/** The facts that a call into a sandbox needs, none of which changes once it has run. */
export type Address = Pick<
  SandboxRow,
  "id" | "tenantId" | "runnerId" | "profile" | "isolation" | "fallbackReason" | "tier" | "rules"
>;

/** A stale address is harmless, because the runner refuses what is stopped or deleted. */
const ADDRESS_MS = 60_000;
const addresses = new Cache<Address>();

export function remember({
  id,
  tenantId,
  runnerId,
  profile,
  isolation,
  fallbackReason,
  tier,
  rules,
  state,
}: SandboxRow): void {
  if (["starting", "failed", "deleted"].includes(state)) addresses.delete(id);
  else
    addresses.set(
      id,
      { id, tenantId, runnerId, profile, isolation, fallbackReason, tier, rules },
      Date.now() + ADDRESS_MS,
    );
}

export function rememberedAddress(caller: Caller, id: string): Address | undefined {
  const address = addresses.get(id);
  return address?.tenantId === caller.tenantId && maySee(caller, address) ? address : undefined;
}

/** `maySee`, as a condition. */
export function visibleTo({ tenantId, sandboxId, profiles }: Caller): SQL | undefined {
  return and(
    eq(sandboxes.tenantId, tenantId),
    sandboxId ? eq(sandboxes.id, sandboxId) : undefined,
    profiles ? inArray(sandboxes.profile, profiles) : undefined,
  );
}

export function owned(caller: Caller, id: string): SQL | undefined {
  return and(eq(sandboxes.id, id), visibleTo(caller));
}

export async function findSandbox(caller: Caller, id: string): Promise<SandboxRow> {
  const row = await caller.db.select().from(sandboxes).where(owned(caller, id)).get();
  if (!row) throw new SandplaneError("not_found", `there is no sandbox ${id}`);
  if (isOverdue(row, Date.now())) return applyDeadlines(caller.db).then(() => findSandbox(caller, id));
  remember(row);
  return row;
}

export function requireLive(row: SandboxRow): SandboxRow {
  if (row.state === "deleted") throw new SandplaneError("not_found", `sandbox ${row.id} is gone: ${row.reason}`);
  if (row.state === "failed") throw new SandplaneError("conflict", `sandbox ${row.id} has failed: ${row.reason}`);
  return row;
}

/** For calls that also work on a deleted sandbox, such as reading a result. */
export async function addressOf(caller: Caller, id: string): Promise<Address> {
  return rememberedAddress(caller, id) ?? findSandbox(caller, id);
}

function hasLabel(filter: string): SQL {
  const [key, value] = filter.split(/=(.*)/s);
  const actual = sql`${sandboxes.labels} ->> ${`$."${key}"`}`;
  return value === undefined ? sql`${actual} IS NOT NULL` : sql`${actual} = ${value}`;
}

export async function listSandboxes(caller: Caller, query: SandboxQuery): Promise<Page<Sandbox>> {
  const { db } = caller;
  await applyDeadlines(db);
  const where = and(
    visibleTo(caller),
    query.state ? eq(sandboxes.state, query.state) : NOT_DELETED,
    query.name === undefined ? undefined : eq(sandboxes.name, query.name),
    ...[query.label ?? []].flat().map(hasLabel),
    pastCursor(sandboxes.id, query),
  );
  return page(db.select().from(sandboxes).where(where).orderBy(desc(sandboxes.id)), query, viewSandbox);
}
