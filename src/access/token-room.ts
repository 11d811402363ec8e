import { type SQL, sql } from "drizzle-orm";
import { LIMITS } from "../../protocol/limits.ts";
import type { Principal } from "./lease.ts";

/** So that no token can keep the operator from signing in. */
const ADMIN_RESERVE = 100;

/** When a dead token stopped working. */
const END = sql`coalesce(revoked_at, expires_at)`;

/** A condition: whether the tenant has too many working tokens. */
export function overfull({ tokenId }: Principal, tenantId: string, now: number): SQL {
  const most = LIMITS.tokens + (tokenId === null ? ADMIN_RESERVE : 0);
  return sql`(SELECT count(*) FROM tokens WHERE tenant_id = ${tenantId} AND revoked_at IS NULL
    AND (expires_at IS NULL OR expires_at > ${now})) > ${most}`;
}

/** A condition on tokens: the tenant's dead ones that are too old or too many. None of them has a working child. */
export function outlived(tenantId: string, now: number): SQL {
  return sql`id IN (SELECT id FROM (
    SELECT id, ${END} AS ended, row_number() OVER (ORDER BY ${END} DESC) AS place FROM tokens
    WHERE tenant_id = ${tenantId} AND (revoked_at IS NOT NULL OR expires_at <= ${now})
  ) WHERE place > ${LIMITS.deadTokens} OR ended < ${now - LIMITS.historyRetentionMs})`;
}
