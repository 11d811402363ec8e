import { z } from "zod";
import { LIMITS } from "../limits.ts";
import { Quota } from "./access.ts";
import { FilePath, Labels, Name, Time } from "./common.ts";
import { Enforcement, Isolation } from "./sandboxes.ts";

export const CreateRunner = z
  .strictObject({
    name: Name,
    labels: Labels.optional(),
    tenantId: Name.optional().describe("Keeps the runner for one tenant. An admin's runner is otherwise shared."),
  })
  .meta({ id: "CreateRunner" });
export type CreateRunner = z.infer<typeof CreateRunner>;

/** What a backend can give a sandbox, beyond what every one does. The last three are `off`, `on`, and allow lists and bound secrets. */
export const Feature = z.enum([
  "root",
  "writableRoot",
  "readOnlyWorkspace",
  "mounts",
  "offline",
  "network",
  "networkRules",
]);
export type Feature = z.infer<typeof Feature>;

export const MountRoot = z.object({ tenantId: Name, path: FilePath, mode: z.enum(["ro", "rw"]) });
export type MountRoot = z.infer<typeof MountRoot>;

/** What a runner advertises, and placement matches. */
export const Offers = z.object({
  backend: Name,
  architecture: Name.describe("amd64 or arm64."),
  features: z.array(Feature).max(Feature.options.length),
  defaultImage: z.string().max(600),
  images: z.array(z.string().max(600)).max(LIMITS.offers).describe("Full references. A final * stands for any rest."),
  mountRoots: z.array(MountRoot).max(LIMITS.offers),
  fallbackReason: z.string().max(2000).nullable().describe("Why it fell back to the host backend, if it did."),
});
export type Offers = z.infer<typeof Offers>;

export const Runner = z
  .object({
    id: z.string(),
    name: z.string(),
    state: z.enum(["pending", "online", "offline", "revoked"]),
    draining: z.boolean().describe("It takes no new sandboxes. `used.sandboxes` is how many are left."),
    tenantId: z.string().nullable(),
    labels: Labels,
    isolation: Isolation.nullable(),
    enforcement: Enforcement.nullable(),
    offers: Offers.nullable(),
    capacity: Quota,
    used: Quota.nullable().describe("Null for a shared runner, unless the caller is an admin."),
    createdAt: Time,
    connectedAt: Time.nullable(),
    rotatedAt: Time.nullable().describe("When its credential was last rotated."),
  })
  .meta({ id: "Runner" });
export type Runner = z.infer<typeof Runner>;

export const NewRunner = Runner.extend({ token: z.string().describe("The one-use join token.") }).meta({
  id: "NewRunner",
});
export type NewRunner = z.infer<typeof NewRunner>;

/** The runner picks its credential and stores it first, so a lost answer does not waste the join token. */
export const JoinRunner = z.strictObject({
  credential: z.string().regex(/^spr_[0-9a-f]{48}$/),
  id: z.string().max(40).optional().describe("Who it was, if it comes back after a revocation."),
});
export type JoinRunner = z.infer<typeof JoinRunner>;
export const JoinedRunner = z.object({ id: z.string() });
