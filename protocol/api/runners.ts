import { z } from "zod";
import { Quota } from "./access.ts";
import { Labels, Name, Time } from "./common.ts";
import { Enforcement, Isolation } from "./sandboxes.ts";

export const CreateRunner = z
  .strictObject({
    name: Name,
    labels: Labels.optional(),
    tenantId: Name.optional().describe("Keeps the runner for one tenant. An admin's runner is otherwise shared."),
  })
  .meta({ id: "CreateRunner" });
export type CreateRunner = z.infer<typeof CreateRunner>;

export const Runner = z
  .object({
    id: z.string(),
    name: z.string(),
    state: z.enum(["pending", "online", "offline"]),
    tenantId: z.string().nullable(),
    labels: Labels,
    isolation: Isolation.nullable(),
    enforcement: Enforcement.nullable(),
    capacity: Quota,
    used: Quota.nullable().describe("Null for a shared runner, unless the caller is an admin."),
    createdAt: Time,
    connectedAt: Time.nullable(),
  })
  .meta({ id: "Runner" });
export type Runner = z.infer<typeof Runner>;

export const NewRunner = Runner.extend({ token: z.string().describe("The one-use join token.") }).meta({
  id: "NewRunner",
});
export type NewRunner = z.infer<typeof NewRunner>;

/** The runner picks its credential and stores it first, so a lost answer does not waste the join token. */
export const JoinRunner = z.strictObject({ credential: z.string().regex(/^spr_[0-9a-f]{48}$/) });
export const JoinedRunner = z.object({ id: z.string() });
