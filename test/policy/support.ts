import { apiClient } from "../support/api.ts";

export async function mint(parent, fields = {}) {
  const made = await parent.ok("POST", "/v1/tokens", { name: "made", ...fields });
  return { ...made, ...apiClient(parent.url, made.token) };
}

/** A tenant with an agent's token, and a separate one for whoever manages it and approves. */
export async function team(stack) {
  const agent = await stack.addTenant();
  const boss = await mint(stack.admin, { tenantId: agent.tenantId, scopes: ["manage", "approvals", "read"] });
  const decide = (answer, decision) => boss.ok("POST", `/v1/approvals/${answer.body.error.approvalId}`, { decision });
  return { agent, boss, decide };
}
