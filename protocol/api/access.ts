import { z } from "zod";
import { LIMITS } from "../limits.ts";
import { Name, PageQuery, Time } from "./common.ts";
import { Tier } from "./sandboxes.ts";

export const Scope = z.enum(["read", "sandboxes", "exec", "write", "tokens", "approvals", "manage", "admin"]);
export type Scope = z.infer<typeof Scope>;

export const Quota = z.strictObject({
  sandboxes: z.int().min(0).max(1e9),
  cpus: z.number().min(0).max(1e9),
  memoryMb: z.int().min(0).max(1e12),
});
export type Quota = z.infer<typeof Quota>;

/** What only a tenant is limited in. Null, the default, is no limit. */
export const Budgets = z.strictObject({
  execs: z.int().min(0).max(1e9).nullable().describe("Running at once."),
  cpuSecondsPerDay: z.number().min(0).max(1e12).nullable().describe("Measured, from 00:00 UTC."),
  snapshotMb: z.int().min(0).max(1e9).nullable(),
  requestsPerSecond: z.int().min(1).max(1e9).nullable(),
});
export type Budgets = z.infer<typeof Budgets>;

export const TenantQuota = Quota.extend(Budgets.shape);
export type TenantQuota = z.infer<typeof TenantQuota>;

export const CreateTenant = z
  .strictObject({ name: Name, quota: TenantQuota.partial().optional() })
  .meta({ id: "CreateTenant" });
export type CreateTenant = z.infer<typeof CreateTenant>;

export const PatchTenant = z.strictObject({ quota: TenantQuota.partial() }).meta({ id: "PatchTenant" });
export type PatchTenant = z.infer<typeof PatchTenant>;

export const Tenant = z
  .object({ id: z.string(), name: z.string(), quota: TenantQuota, used: Quota, createdAt: Time })
  .meta({ id: "Tenant" });
export type Tenant = z.infer<typeof Tenant>;

export const CreateToken = z
  .strictObject({
    name: Name,
    tenantId: Name.optional().describe("The caller's tenant by default. Only an admin may name another."),
    scopes: z.array(Scope).min(1).max(Scope.options.length).optional(),
    profiles: z.array(Name).min(1).max(32).optional().describe("It can make, and see, only sandboxes of these."),
    sandboxId: Name.optional().describe("It works only inside this sandbox."),
    maxTier: Tier.optional().describe(
      "The highest tier that it may give a sandbox. With read_only, all that it does needs approval.",
    ),
    expiresInMs: z.int().min(1).max(LIMITS.ttlMs).optional(),
  })
  .meta({ id: "CreateToken" });
export type CreateToken = z.infer<typeof CreateToken>;

export const TokenQuery = PageQuery.extend({ tenantId: Name.optional() });
export type TokenQuery = z.infer<typeof TokenQuery>;

export const Token = z
  .object({
    id: z.string(),
    name: z.string(),
    tenantId: z.string(),
    parentId: z.string().nullable(),
    scopes: z.array(Scope),
    profiles: z.array(z.string()).nullable(),
    sandboxId: z.string().nullable(),
    maxTier: Tier,
    createdAt: Time,
    expiresAt: Time.nullable(),
    revokedAt: Time.nullable(),
  })
  .meta({ id: "Token" });
export type Token = z.infer<typeof Token>;

export const NewToken = Token.extend({ token: z.string().describe("Shown once.") }).meta({ id: "NewToken" });
export type NewToken = z.infer<typeof NewToken>;

export const Self = Token.pick({ tenantId: true, scopes: true, profiles: true, sandboxId: true, maxTier: true })
  .extend({
    tenantName: z.string(),
    tokenId: z.string().nullable().describe("Null for the admin secret."),
    name: z.string(),
    expiresAt: Time.nullable(),
  })
  .meta({ id: "Self" });
export type Self = z.infer<typeof Self>;

export const CreateSignIn = CreateToken.omit({ expiresInMs: true }).partial().meta({ id: "CreateSignIn" });
export type CreateSignIn = z.infer<typeof CreateSignIn>;

export const SignIn = z
  .object({
    id: z.string().describe("That of the token that it becomes. Revoking it ends the code too."),
    code: z.string().describe("Shown once."),
    url: z.string().describe("Opens the dashboard, signed in."),
    expiresAt: Time.describe("Of the code."),
  })
  .meta({ id: "SignIn" });
export type SignIn = z.infer<typeof SignIn>;
