import { z } from "zod";
import { LIMITS } from "../limits.ts";
import { Argument, Name } from "./common.ts";
import { CreateSandbox, SandboxLimits } from "./sandboxes.ts";

export const Word = z
  .string()
  .regex(/^[a-z][a-z\d_-]{0,62}$/, "must be 1 to 63 small letters, digits, _ or -, starting with a letter");

const described = { description: z.string().max(1000).optional() };

export const Parameter = z.discriminatedUnion("type", [
  z.strictObject({
    type: z.literal("string"),
    maxLength: z.int().min(1).optional(),
    allowDash: z.boolean().optional(),
    default: z.string().optional(),
    ...described,
  }),
  z.strictObject({ type: z.literal("path"), default: z.string().optional(), ...described }),
  z.strictObject({
    type: z.literal("integer"),
    min: z.int().optional(),
    max: z.int().optional(),
    default: z.int().optional(),
    ...described,
  }),
  z.strictObject({
    type: z.literal("enum"),
    values: z.array(Argument).min(1),
    default: z.string().optional(),
    ...described,
  }),
]);
export type Parameter = z.infer<typeof Parameter>;

export const Tool = z
  .strictObject({
    argv: z.array(Argument).min(1).describe("{NAME} stands for that parameter, within its one argument."),
    params: z.record(Word, Parameter).optional(),
    ...described,
  })
  .meta({ id: "Tool" });
export type Tool = z.infer<typeof Tool>;

export const Lockable = z.enum([
  ...(["image", "isolation", "minEnforcement", "limits", "network", "readOnlyRoot", "tier", "env", "secrets"] as const),
  ...(["runnerLabels", "idleMs", "mounts", "seed", "snapshot", "artifacts"] as const),
]);
export type Lockable = z.infer<typeof Lockable>;

export const PutProfile = CreateSandbox.pick({
  ...{ image: true, isolation: true, minEnforcement: true, limits: true, network: true, readOnlyRoot: true },
  ...{ tier: true, env: true, secrets: true, runnerLabels: true, idleMs: true },
} as const)
  .extend({
    ...described,
    maxLimits: SandboxLimits.partial().optional(),
    readOnlyWorkspace: z.boolean().optional(),
    allowRoot: z.boolean().optional(),
    longestWaitMs: z.int().min(1).max(LIMITS.timeoutMs).optional(),
    locked: z
      .array(Lockable)
      .max(Lockable.options.length)
      .optional()
      .describe("What a create or a patch cannot change."),
    tools: z.record(Word, Tool).optional().describe("Its sandboxes can then run nothing else."),
  })
  .meta({ id: "PutProfile" });
export type PutProfile = z.infer<typeof PutProfile>;

/** With the default profile's values for what it left out. */
export const Profile = PutProfile.required({
  ...{
    network: true,
    readOnlyRoot: true,
    readOnlyWorkspace: true,
    allowRoot: true,
    tier: true,
    longestWaitMs: true,
    locked: true,
  },
} as const)
  .extend({ name: Name, builtIn: z.boolean(), limits: SandboxLimits })
  .meta({ id: "Profile" });
export type Profile = z.infer<typeof Profile>;
