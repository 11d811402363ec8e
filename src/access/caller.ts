import type { Facts } from "../audit/entry.ts";
import { type Database, database } from "../db/database.ts";
import type { Env } from "../env.ts";
import type { Credential } from "./credentials.ts";
import { Lease, type Principal } from "./lease.ts";

/** Who is asking, with all that a service function needs to act for them. */
export interface Caller extends Principal {
  env: Env;
  readonly db: Database;
  lease: Lease;
  /** Aborts when the client has gone, or its token has lapsed. */
  signal: AbortSignal;
  /** Lets work finish even if the client leaves. */
  waitUntil(work: Promise<unknown>): void;
  /** Adds to the request's audit entry. A caller has one if it came through `audited`. */
  note?: (facts: Facts) => void;
}

export async function authenticate(
  env: Env,
  request: Request,
  context: Pick<ExecutionContext, "waitUntil">,
  credential: Credential,
): Promise<Caller> {
  const lease = new Lease(env, credential);
  return {
    ...(await lease.renew()),
    env,
    lease,
    signal: AbortSignal.any([request.signal, lease.signal]),
    waitUntil: (work) => context.waitUntil(work.catch(() => {})),
    get db() {
      return database(env);
    },
  };
}

/** How the record names whoever did something. */
export function actorOf({ tokenId }: Principal): string {
  return tokenId ?? "admin";
}
