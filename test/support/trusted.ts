import { apiClient } from "./api.ts";

/** What a create adds so that writable mounts and the host backend need no approval. */
export const UNASKED = { tier: "full_access" };

/** A client for a new tenant, whose token may grant that. */
export async function addTrustedTenant(stack) {
  const { tenantId } = await stack.addTenant();
  const { token } = await stack.admin.ok("POST", "/v1/tokens", { name: "trusted", tenantId, maxTier: UNASKED.tier });
  return { tenantId: tenantId as string, ...apiClient(stack.url, token) };
}
