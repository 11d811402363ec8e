import { eq } from "drizzle-orm";
import type { PatchSettings, Settings } from "../../protocol/api/settings.ts";
import { SandplaneError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Caller } from "../access/caller.ts";
import { seal } from "../access/sealing.ts";
import { tenantSettings } from "../db/tables/policy.ts";
import { hasScope } from "./policy.ts";

export type StoredSettings = Settings & { webhookSealed: string | null };

export const webhookOwner = (tenantId: string): string => `the webhook of tenant ${tenantId}`;

export async function settingsOf({ db, tenantId }: Caller): Promise<StoredSettings> {
  const row = await db.select().from(tenantSettings).where(eq(tenantSettings.tenantId, tenantId)).get();
  return {
    approvalMs: row?.approvalMs ?? LIMITS.approvalMs,
    auditRetentionMs: row?.auditRetentionMs ?? LIMITS.auditRetentionMs,
    webhookUrl: row?.webhookUrl ?? null,
    webhookSealed: row?.webhookSealed ?? null,
  };
}

export async function getSettings(caller: Caller): Promise<Settings> {
  const { webhookSealed: _, ...settings } = await settingsOf(caller);
  return settings;
}

/** On one's own host the Worker can reach private servers, but those have no certificate for a name that a tenant owns. */
function checkWebhookUrl(caller: Caller, text: string): void {
  const { protocol, hostname, username, password } = new URL(text);
  const field = "webhookUrl";
  if (username || password) throw new SandplaneError("invalid", `${field}: must not hold a login`, { field });
  if (hasScope(caller, "admin") || (protocol === "https:" && /\.(?!localhost\.?$)[a-z][^.]*\.?$/.test(hostname)))
    return;
  throw new SandplaneError("forbidden", `${field}: only an admin may name plain HTTP, an address or a local host`, {
    field,
  });
}

export async function patchSettings(caller: Caller, patch: PatchSettings): Promise<Settings> {
  const { db, env, tenantId } = caller;
  if (patch.webhookUrl) checkWebhookUrl(caller, patch.webhookUrl);
  const key = patch.webhookUrl && crypto.getRandomValues(new Uint8Array(32)).toBase64();
  const set = { tenantId, ...patch, webhookSealed: key && (await seal(env, webhookOwner(tenantId), key)) };
  await db.insert(tenantSettings).values(set).onConflictDoUpdate({ target: tenantSettings.tenantId, set });
  return { ...(await getSettings(caller)), ...(key && { webhookSecret: `whsec_${key}` }) };
}
