import type { NewToken } from "../../protocol/api/access.ts";
import { connect } from "./rest-api.ts";

const HOST = "api.example.invalid";
/** Each is checked on every request, and none is reached. */
const BUDGETS = { execs: 10_000, cpuSecondsPerDay: 1e6, snapshotMb: 1e6, requestsPerSecond: 1e6 };

/** Returns an expiring child token that can use only a locked profile with an allow list and a bound secret. */
export async function underPolicy(url: string, adminToken: string, parentToken: string): Promise<string> {
  const admin = connect(url, adminToken);
  await admin.send("PATCH", "/v1/tenants/default", { quota: BUDGETS });
  await admin.send("PUT", "/v1/secrets/KEY", { value: crypto.randomUUID(), hosts: [HOST] });
  await admin.send("PUT", "/v1/profiles/guarded", {
    network: { allow: [HOST] },
    secrets: ["KEY"],
    locked: ["network"],
  });
  const child = { name: "guarded", profiles: ["guarded"], expiresInMs: 86_400_000 };
  return (await connect(url, parentToken).json<NewToken>("POST", "/v1/tokens", child)).token;
}
