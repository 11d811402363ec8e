import { and, desc, eq, isNull, sql } from "drizzle-orm";
import { type CreateToken, type NewToken, Scope, type Token, type TokenQuery } from "../../protocol/api/access.ts";
import type { Page } from "../../protocol/api/common.ts";
import { SandplaneError } from "../../protocol/errors.ts";
import { newId, newSecret } from "../../protocol/ids.ts";
import { LIMITS } from "../../protocol/limits.ts";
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
import { outlived, overfull } from "./token-room.ts";

const DEFAULT_SCOPES = Scope.options.slice(0, 5);

export function viewToken(row: TokenRow): Token {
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
export async function mint(
  caller: Caller,
  request: CreateToken,
  hash: string,
  expiresAt: number | null,
): Promise<TokenRow> {
  const powers = childPowers(caller, request, DEFAULT_SCOPES);
  const owner = { ...caller, tenantId: (await findTenant(caller, request.tenantId ?? caller.tenantId)).id };
  if (request.sandboxId) await findSandbox(owner, request.sandboxId);
  for (const name of new Set(request.profiles)) {
    if (!(await findProfile(owner, name)))
      throw new SandplaneError("invalid", `profiles: there is no profile ${name}`, { field: "profiles" });
  }
  const { db, tokenId: parentId } = caller;
  const { tenantId } = owner;
  const [id, now] = [newId("tk"), Date.now()];
  // The caller's lease may be a few seconds older than its revocation, and even than its pruning.
  const parentWorks = sql`EXISTS (SELECT 1 FROM tokens WHERE id = ${parentId} AND revoked_at IS NULL)`;
  const revokedAt = parentId === null ? null : sql`iif(${parentWorks}, NULL, ${now})`;
  const values = { id, hash, tenantId, parentId, name: request.name, ...powers, createdAt: now, expiresAt, revokedAt };
  // A batch is one transaction, so racing requests cannot pass the limit together.
  const [, [row], undone] = await db.batch([
    db.delete(tokens).where(outlived(tenantId, now)),
    db.insert(tokens).values(values).returning(),
    db
      .delete(tokens)
      .where(and(eq(tokens.id, id), overfull(caller, tenantId, now)))
      .returning({ id: tokens.id }),
  ]);
  if (row && undone.length === 0) return row;
  const message = `a tenant has at most ${LIMITS.tokens} working tokens: revoke some, and give new ones an expiresInMs`;
  throw new SandplaneError("quota_exceeded", message, { field: "tokens" });
}

export async function createToken(caller: Caller, request: CreateToken): Promise<NewToken> {
  const token = newSecret("sp");
  const row = await mint(caller, request, await sha256(token), expiryOf(caller, request.expiresInMs));
  return { ...viewToken(row), token };
}

export async function listTokens(caller: Caller, query: TokenQuery): Promise<Page<Token>> {
  const everyTenant = query.tenantId === undefined && hasScope(caller, "admin");
  const tenant = everyTenant ? undefined : await findTenant(caller, query.tenantId ?? caller.tenantId);
  const where = and(tenant && eq(tokens.tenantId, tenant.id), pastCursor(tokens.id, query));
  return page(caller.db.select().from(tokens).where(where).orderBy(desc(tokens.id)), query, viewToken);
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
