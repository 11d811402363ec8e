import { and, desc, eq, isNull, sql } from "drizzle-orm";
import { type CreateToken, type NewToken, Scope, type Token, type TokenQuery } from "../../protocol/api/access.ts";
import type { Page } from "../../protocol/api/common.ts";
import { SandplaneError } from "../../protocol/errors.ts";
import { newId, newSecret } from "../../protocol/ids.ts";
import { isoTime } from "../db/database.ts";
import { type TokenRow, tokens } from "../db/schema.ts";
import { page, pastCursor } from "../http/paging.ts";
import { childPowers, hasScope, requireCovers } from "../policy/policy.ts";
import { findProfile } from "../policy/profiles.ts";
import { findSandbox } from "../sandboxes/lookup.ts";
import { actorOf, type Caller } from "./caller.ts";
import { forgetLeases } from "./lease.ts";
import { sha256 } from "./secrets.ts";
import { findTenant } from "./tenants.ts";

const DEFAULT_SCOPES = Scope.options.slice(0, 5);

function view(row: TokenRow): Token {
  const { id, name, tenantId, parentId, scopes, profiles, sandboxId, maxTier, createdAt, expiresAt, revokedAt } = row;
  const times = { createdAt: isoTime(createdAt), expiresAt: isoTime(expiresAt), revokedAt: isoTime(revokedAt) };
  return { id, name, tenantId, parentId, scopes, profiles, sandboxId, maxTier, ...times };
}

function expiryOf(caller: Caller, expiresInMs: number | undefined): number | null {
  if (expiresInMs === undefined) return caller.expiresAt;
  if (Date.now() + expiresInMs <= (caller.expiresAt ?? Infinity)) return Date.now() + expiresInMs;
  const message = `expiresInMs: a token cannot outlive the one that makes it, which expires at ${isoTime(caller.expiresAt)}`;
  throw new SandplaneError("forbidden", message, { field: "expiresInMs" });
}

/** The new token can do no more than the caller's, and is revoked with it. */
export async function createToken(caller: Caller, request: CreateToken): Promise<NewToken> {
  const powers = childPowers(caller, request, DEFAULT_SCOPES);
  const owner = { ...caller, tenantId: (await findTenant(caller, request.tenantId ?? caller.tenantId)).id };
  if (request.sandboxId) await findSandbox(owner, request.sandboxId);
  for (const name of new Set(request.profiles)) {
    if (!(await findProfile(owner, name)))
      throw new SandplaneError("invalid", `profiles: there is no profile ${name}`, { field: "profiles" });
  }
  const token = newSecret("sp");
  const values = {
    id: newId("tk"),
    hash: await sha256(token),
    tenantId: owner.tenantId,
    parentId: caller.tokenId,
    name: request.name,
    ...powers,
    createdAt: Date.now(),
    expiresAt: expiryOf(caller, request.expiresInMs),
    // The caller's lease may be a few seconds older than its revocation.
    revokedAt: sql`(SELECT revoked_at FROM tokens WHERE id = ${caller.tokenId})`,
  };
  return { ...view(await caller.db.insert(tokens).values(values).returning().get()), token };
}

export async function listTokens(caller: Caller, query: TokenQuery): Promise<Page<Token>> {
  const everyTenant = query.tenantId === undefined && hasScope(caller, "admin");
  const tenant = everyTenant ? undefined : await findTenant(caller, query.tenantId ?? caller.tenantId);
  const where = and(tenant && eq(tokens.tenantId, tenant.id), pastCursor(tokens.id, query));
  return page(caller.db.select().from(tokens).where(where).orderBy(desc(tokens.id)), query, view);
}

export async function revokeToken(caller: Caller, id: string): Promise<void> {
  const token = await caller.db.select().from(tokens).where(eq(tokens.id, id)).get();
  if (!token || (token.tenantId !== caller.tenantId && !hasScope(caller, "admin"))) {
    throw new SandplaneError("not_found", `there is no token ${id}`);
  }
  requireCovers(caller, token);
  const family = sql`WITH RECURSIVE family(id) AS (
    SELECT ${id} UNION SELECT child.id FROM tokens AS child JOIN family ON child.parent_id = family.id
  ) SELECT id FROM family`;
  await caller.db
    .update(tokens)
    .set({ revokedAt: Date.now() })
    .where(and(sql`${tokens.id} IN (${family})`, isNull(tokens.revokedAt)));
  forgetLeases();
}

/** The caller, and then the tokens that made it. The admin secret made all, so it counts only as the caller. */
export async function lineageOf(caller: Caller): Promise<string[]> {
  const rows = await caller.db.all<{ id: string }>(sql`WITH RECURSIVE lineage(id) AS (
    SELECT ${actorOf(caller)} UNION SELECT parent_id FROM tokens JOIN lineage USING (id) WHERE parent_id IS NOT NULL
  ) SELECT id FROM lineage`);
  return rows.map(({ id }) => id);
}
