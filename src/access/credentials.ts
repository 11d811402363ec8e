import { eq, type SQL } from "drizzle-orm";
import { tokens } from "../db/schema.ts";
import type { Env } from "../env.ts";
import type { Principal } from "./lease.ts";
import { adminSecret, sha256 } from "./secrets.ts";

/** Which token something acts as. `bounds` takes away what it does not get of that token's powers. */
export interface Bearer {
  token: SQL | "admin";
  bounds?(principal: Principal): Partial<Principal>;
}

/** What a request has shown. Nothing is checked until `resolve`, which is asked once a lease. */
export interface Credential {
  /** Names its lease, so it holds all that `resolve` depends on. */
  key: string;
  resolve(): Promise<Bearer>;
}

export function tokenWithId(id: string | null): Bearer["token"] {
  return id === null ? "admin" : eq(tokens.id, id);
}

/** E2B's SDKs insist on their own prefix, so it may stand in place of ours, or before an admin secret that has none. */
export function apiToken(env: Env, given: string): Credential {
  const resolve = async (): Promise<Bearer> => {
    const forms = given.startsWith("e2b_") ? [`sp_${given.slice(4)}`, given.slice(4), given] : [given];
    const [admin, ...hashes] = await Promise.all([adminSecret(env), ...forms].map(sha256));
    // Comparing hashes keeps the time that it takes from saying anything about the secret.
    return { token: hashes.includes(admin as string) ? "admin" : eq(tokens.hash, hashes[0] as string) };
  };
  return { key: `token ${given}`, resolve };
}
