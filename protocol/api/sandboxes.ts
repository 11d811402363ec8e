import { z } from "zod";
import { LIMITS } from "../limits.ts";
import { Env, FilePath, Labels, Name, PageQuery, Time } from "./common.ts";
import { ImageReference } from "./images.ts";
import { Network } from "./network.ts";
import { SecretNames } from "./secrets.ts";
import { Artifact, Artifacts, Seed } from "./sources.ts";

export const SandboxState = z.enum(["starting", "running", "paused", "stopped", "failed", "deleted"]);
export type SandboxState = z.infer<typeof SandboxState>;

export const SandboxLimits = z.strictObject({
  cpus: z.number().min(0.05).max(1024),
  memoryMb: z.int().min(16).max(4_194_304),
  pids: z.int().min(4).max(32_768),
  diskMb: z.int().min(16).max(1_048_576),
});
export type SandboxLimits = z.infer<typeof SandboxLimits>;

/** From the strongest down. */
export const Enforcer = z.enum(["kernel", "watchdog", "none"]);
export type Enforcer = z.infer<typeof Enforcer>;
export const Enforcement = z.object({ cpus: Enforcer, memoryMb: Enforcer, pids: Enforcer, diskMb: Enforcer });
export type Enforcement = z.infer<typeof Enforcement>;

/** The backend's name, or `gvisor` where an engine runs on that. */
export const Isolation = z.enum(["bubblewrap", "docker", "podman", "gvisor", "nsjail", "e2b", "host"]);
export type Isolation = z.infer<typeof Isolation>;

export const Mount = z
  .strictObject({
    path: FilePath.startsWith("/", "must be an absolute path").describe("A folder or file on the runner's host."),
    target: FilePath.describe(
      "Where it appears: beneath /workspace, /home/user or /mnt. A relative path is under /workspace.",
    ),
    mode: z.enum(["ro", "rw"]).optional().describe("ro by default."),
  })
  .meta({ id: "Mount" });
/** With its paths normalised and its mode filled in. */
export type Mount = z.infer<typeof Mount> & { mode: "ro" | "rw" };

/** From the weakest up. */
export const Tier = z.enum(["read_only", "sandbox_edit", "full_access"]);
export type Tier = z.infer<typeof Tier>;
const TtlMs = z.int().min(1).max(LIMITS.ttlMs).describe("Does what onTtl says this long from now.");
export const OnTtl = z.enum(["delete", "pause"]).describe("Delete, with the files, by default.");
export type OnTtl = z.infer<typeof OnTtl>;
const IdleMs = z.int().min(0).max(LIMITS.ttlMs).describe("Stops the sandbox after this long unused. 0 is never.");

export const CreateSandbox = z
  .strictObject({
    name: Name.describe("Creating a name again returns the live sandbox that has it."),
    profile: Name,
    image: ImageReference.describe("The runner's default image, if left out."),
    isolation: z
      .union([Isolation, z.array(Isolation).min(1).max(Isolation.options.length)])
      .describe("What is acceptable. By default all but host, which isolates nothing."),
    architecture: z.enum(["amd64", "arm64"]).describe("What the runner must be. Any by default."),
    minEnforcement: Enforcer.describe(
      "The weakest acceptable way to keep cpus, memoryMb and pids. watchdog by default.",
    ),
    env: Env,
    labels: Labels,
    runnerLabels: Labels.describe("Labels that the runner must have."),
    ttlMs: TtlMs,
    onTtl: OnTtl,
    idleMs: IdleMs,
    limits: SandboxLimits.partial(),
    network: Network,
    readOnlyRoot: z.boolean(),
    tier: Tier,
    secrets: SecretNames,
    seed: Seed,
    artifacts: Artifacts,
    mounts: z.array(Mount).max(LIMITS.mounts),
    snapshot: Name.describe("The id of a snapshot whose files it starts with."),
    wait: z.boolean().describe("With false, answers 202 before the sandbox is usable."),
  })
  .partial()
  .meta({ id: "CreateSandbox" });
export type CreateSandbox = z.infer<typeof CreateSandbox>;

/** What is left out is as in the source, except that a fork has no name or TTL of its own accord. */
export const ForkSandbox = CreateSandbox.pick({
  name: true,
  env: true,
  labels: true,
  ttlMs: true,
  onTtl: true,
  idleMs: true,
  limits: true,
  wait: true,
}).meta({ id: "ForkSandbox" });
export type ForkSandbox = z.infer<typeof ForkSandbox>;

export const PatchSandbox = z
  .strictObject({
    ttlMs: TtlMs.nullable(),
    onTtl: OnTtl,
    idleMs: IdleMs,
    labels: Labels.describe("Replaces all labels."),
    network: Network,
  })
  .partial()
  .meta({ id: "PatchSandbox" });
export type PatchSandbox = z.infer<typeof PatchSandbox>;

const LabelFilter = z.string().regex(/^[\w./-]{1,63}(=.*)?$/s, "must be KEY or KEY=VALUE");

export const SandboxQuery = PageQuery.extend({
  state: SandboxState.optional().describe("Without it, deleted sandboxes are left out."),
  name: Name.optional(),
  label: z
    .union([LabelFilter, z.array(LabelFilter).max(LIMITS.labels)])
    .optional()
    .describe("KEY or KEY=VALUE. Repeat it to require several."),
});
export type SandboxQuery = z.infer<typeof SandboxQuery>;

export const Sandbox = z
  .object({
    id: z.string(),
    name: z.string().nullable(),
    state: SandboxState,
    reason: z.string().nullable().describe("Why it stopped, failed or was deleted."),
    runnerId: z.string(),
    profile: z.string(),
    image: z.string(),
    isolation: Isolation,
    fallbackReason: z.string().nullable().describe("Why its runner fell back to the host backend, if it did."),
    limits: SandboxLimits,
    enforcement: Enforcement,
    network: Network,
    readOnlyRoot: z.boolean(),
    readOnlyWorkspace: z.boolean(),
    allowRoot: z.boolean(),
    mounts: z.array(Mount),
    secrets: z.array(z.string()),
    tools: z.array(z.string()).nullable().describe("All that it can run, if its profile names tools."),
    tier: Tier,
    labels: Labels,
    runnerLabels: Labels,
    idleMs: z.int(),
    ttlMs: z.int().nullable(),
    onTtl: OnTtl,
    forkOf: z.string().nullable(),
    snapshot: z.string().nullable(),
    artifacts: z.array(Artifact.omit({ url: true })),
    expiresAt: Time.nullable(),
    createdAt: Time,
    description: z.string().describe("One line for an agent's prompt."),
  })
  .meta({ id: "Sandbox" });
export type Sandbox = z.infer<typeof Sandbox>;
