import { eq } from "drizzle-orm";
import type { Self } from "../../protocol/api/access.ts";
import { isoTime } from "../db/database.ts";
import { tokens } from "../db/schema.ts";
import type { Caller } from "./caller.ts";
import { findTenant } from "./tenants.ts";

export async function getSelf(caller: Caller): Promise<Self> {
  const { db, tenantId, tokenId, scopes, profiles, sandboxId, maxTier, expiresAt } = caller;
  const [tenant, token] = await Promise.all([
    findTenant(caller, tenantId),
    tokenId === null ? undefined : db.select({ name: tokens.name }).from(tokens).where(eq(tokens.id, tokenId)).get(),
  ]);
  const names = { tenantName: tenant.name, name: token?.name ?? "admin" };
  return { tenantId, tokenId, ...names, scopes, profiles, sandboxId, maxTier, expiresAt: isoTime(expiresAt) };
}
