import { eq } from "drizzle-orm";
import { SandplaneError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { Cache } from "../cache.ts";
import { database } from "../db/database.ts";
import { tenants, tokens } from "../db/schema.ts";
import type { Env } from "../env.ts";
import type { Powers } from "../policy/policy.ts";
import { STANDING, type Standing } from "../usage/standing.ts";
import type { Bearer, Credential } from "./credentials.ts";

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

/** Throws unless the token is good now. */
async function principalOf(env: Env, which: Bearer["token"]): Promise<Principal> {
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
  readonly #env: Env;
  readonly #credential: Credential;
  readonly #lapse = new AbortController();
  #until = 0;

  constructor(env: Env, credential: Credential) {
    this.#env = env;
    this.#credential = credential;
  }

  get expired(): boolean {
    return Date.now() >= this.#until;
  }

  /** Aborts when the token stops being good in `during`. */
  get signal(): AbortSignal {
    return this.#lapse.signal;
  }

  async renew(): Promise<Principal> {
    let grant = grants.get(this.#credential.key);
    if (!grant) {
      // Counted from before the read, and a little short, so that streams are closed within the lease too.
      const until = Date.now() + LIMITS.leaseMs * 0.95;
      const { token, bounds } = await this.#credential.resolve();
      const whole = await principalOf(this.#env, token);
      const principal = { ...whole, ...bounds?.(whole) };
      grant = { principal, until: Math.min(until, principal.expiresAt ?? Infinity) };
      grants.set(this.#credential.key, grant, grant.until);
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
