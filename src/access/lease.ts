import { eq, type SQL } from "drizzle-orm";
import { SandplaneError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { Cache } from "../cache.ts";
import { database } from "../db/database.ts";
import { tenants, tokens } from "../db/schema.ts";
import type { Env } from "../env.ts";
import type { Powers } from "../policy/policy.ts";
import { STANDING, type Standing } from "../usage/standing.ts";
import { adminSecret, sha256 } from "./secrets.ts";

export interface Principal extends Powers {
  /** Null for the admin secret, which is not a stored token. */
  tokenId: string | null;
  tenantId: string;
  expiresAt: number | null;
  standing: Standing;
}

interface Grant {
  principal: Principal;
  until: number;
}

const ADMIN: Omit<Principal, "standing"> = {
  tokenId: null,
  tenantId: "default",
  scopes: ["admin"],
  profiles: null,
  sandboxId: null,
  maxTier: "full_access",
  expiresAt: null,
};

const grants = new Cache<Grant>();

/** Makes a revocation immediate in this isolate. Others catch up when their leases end. */
export function forgetLeases(): void {
  grants.clear();
}

async function lookUp(env: Env, secret: string): Promise<Principal> {
  const hash = await sha256(secret);
  // Comparing hashes keeps the time that it takes from saying anything about the secret.
  return principalOf(env, hash === (await sha256(adminSecret(env))) ? "admin" : eq(tokens.hash, hash));
}

/** Throws unless the token is good now. */
export async function principalOf(env: Env, which: SQL | "admin"): Promise<Principal> {
  const db = database(env);
  if (which === "admin") {
    const standing = await db.select(STANDING).from(tenants).where(eq(tenants.id, ADMIN.tenantId)).get();
    if (!standing) throw new Error(`the record has no tenant ${ADMIN.tenantId}`);
    return { ...ADMIN, standing };
  }
  const found = await db
    .select({ token: tokens, standing: STANDING })
    .from(tokens)
    .innerJoin(tenants, eq(tenants.id, tokens.tenantId))
    .where(which)
    .get();
  if (!found) throw new SandplaneError("unauthorized", "the token is not known");
  const { token, standing } = found;
  if (token.revokedAt !== null) throw new SandplaneError("unauthorized", "the token was revoked");
  if ((token.expiresAt ?? Infinity) <= Date.now()) throw new SandplaneError("unauthorized", "the token has expired");
  const { id: tokenId, tenantId, scopes, profiles, sandboxId, expiresAt } = token;
  return {
    tokenId,
    tenantId,
    scopes,
    profiles,
    sandboxId,
    expiresAt,
    standing,
    maxTier: scopes.includes("admin") ? "full_access" : token.maxTier,
  };
}

/** A token check that holds for a few seconds. Nothing is served on an older one. */
export class Lease {
  readonly #secret: string;
  readonly #find: () => Promise<Principal>;
  readonly #lapse = new AbortController();
  #until = 0;

  /** With its own `find`, `secret` must hold a space, so that nobody can send it as an API token. */
  constructor(env: Env, secret: string, find = (): Promise<Principal> => lookUp(env, secret)) {
    this.#find = find;
    this.#secret = secret;
  }

  get expired(): boolean {
    return Date.now() >= this.#until;
  }

  /** Aborts when the token stops being good in `during`. */
  get signal(): AbortSignal {
    return this.#lapse.signal;
  }

  async renew(): Promise<Principal> {
    let grant = grants.get(this.#secret);
    if (!grant) {
      // Counted from before the read, and a little short, so that streams are closed within the lease too.
      const until = Date.now() + LIMITS.leaseMs * 0.95;
      const principal = await this.#find();
      grant = { principal, until: Math.min(until, principal.expiresAt ?? Infinity) };
      grants.set(this.#secret, grant, grant.until);
    }
    this.#until = grant.until;
    return grant.principal;
  }

  /** Settles as `work` does, unless the token stops being good first. */
  async during<T>(work: Promise<T>): Promise<T> {
    const lapsed = Promise.withResolvers<never>();
    let timer: number | null = null;
    let done = false;
    lapsed.promise.catch(() => this.#lapse.abort());
    const watch = (): void => {
      if (!done) timer = setTimeout(() => this.renew().then(watch, lapsed.reject), this.#until - Date.now());
    };
    watch();
    try {
      const result = await Promise.race([work, lapsed.promise]);
      if (this.expired) await this.renew();
      return result;
    } finally {
      done = true;
      clearTimeout(timer);
    }
  }
}
