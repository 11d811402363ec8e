// Every decision on what a token may do. It is pure: the services bring the facts, and act on the answer.
import type { Scope } from "../../protocol/api/access.ts";
import type { CreateExec } from "../../protocol/api/execs.ts";
import type { Lockable, Profile } from "../../protocol/api/profiles.ts";
import {
  type CreateSandbox,
  type Mount,
  type PatchSandbox,
  type SandboxLimits,
  Tier,
} from "../../protocol/api/sandboxes.ts";
import { canonical } from "../../protocol/canonical.ts";
import { SandplaneError } from "../../protocol/errors.ts";
import type { Acting } from "../../protocol/files.ts";
import { SYSTEM_PATH } from "../../protocol/guest.ts";
import { fullReference } from "../../protocol/images.ts";
import { argvOf } from "./tools.ts";

/** What a token may do. Null is no restriction. */
export interface Powers {
  scopes: Scope[];
  profiles: string[] | null;
  sandboxId: string | null;
  maxTier: Tier;
}

/** What a sandbox keeps of its profile, which may change or go. */
export type Rules = Pick<Profile, "longestWaitMs" | "allowRoot" | "locked" | "tools"> & {
  toolPath?: string | undefined;
};

const TENANT_WIDE: Scope[] = ["approvals", "manage", "admin"];

const forbidden = (field: string, problem: string): SandplaneError =>
  new SandplaneError("forbidden", `${field}: ${problem}`, { field });
const locked = (field: string, problem: string): SandplaneError =>
  new SandplaneError("profile_locked", `${field}: ${problem}`, { field });
const above = (tier: Tier, ceiling: Tier): boolean => Tier.options.indexOf(tier) > Tier.options.indexOf(ceiling);

export function hasScope({ scopes }: Pick<Powers, "scopes">, scope: Scope): boolean {
  return scopes.includes(scope) || scopes.includes("admin");
}

export function requireScope(powers: Pick<Powers, "scopes">, scope: Scope): void {
  if (!hasScope(powers, scope)) throw new SandplaneError("forbidden", `this needs a token with the ${scope} scope`);
}

export function requireUnbound({ sandboxId }: Powers): void {
  if (sandboxId) throw new SandplaneError("forbidden", `this token works only inside sandbox ${sandboxId}`);
}

/** A sandbox that a token may not see is, to that token, not there. */
export function maySee({ sandboxId, profiles }: Powers, sandbox: { id: string; profile: string }): boolean {
  return (sandboxId ?? sandbox.id) === sandbox.id && (profiles?.includes(sandbox.profile) ?? true);
}

/** Throws unless `other` can do nothing that `powers` cannot. */
export function requireCovers(powers: Powers, other: Powers): void {
  for (const scope of other.scopes) requireScope(powers, scope);
  if (powers.sandboxId && other.sandboxId !== powers.sandboxId)
    throw forbidden("sandboxId", `this token is bound to ${powers.sandboxId}`);
  if (powers.profiles && !other.profiles?.every((name) => powers.profiles?.includes(name)))
    throw forbidden("profiles", `this token has only ${powers.profiles.join(", ")}`);
  requireTier(powers, other.maxTier, "maxTier");
}

/** What a new token gets. What the request leaves out is as in its parent, but `full_access` is never handed on unasked. */
export function childPowers(parent: Powers, asked: Partial<Powers>, defaultScopes: Scope[]): Powers {
  const scopes = [...new Set(asked.scopes ?? defaultScopes.filter((scope) => hasScope(parent, scope)))];
  const usual = scopes.includes("admin")
    ? "full_access"
    : parent.maxTier === "read_only"
      ? "read_only"
      : "sandbox_edit";
  const child = {
    scopes,
    profiles: asked.profiles ?? parent.profiles,
    sandboxId: asked.sandboxId ?? parent.sandboxId,
    maxTier: asked.maxTier ?? usual,
  };
  requireCovers(parent, child);
  const limited =
    child.sandboxId ||
    child.profiles ||
    child.maxTier === "read_only" ||
    (scopes.includes("admin") && child.maxTier !== "full_access");
  const wide = limited && scopes.find((scope) => TENANT_WIDE.includes(scope));
  if (wide)
    throw new SandplaneError("invalid", `scopes: ${wide} would undo this token's sandboxId, profiles or maxTier`, {
      field: "scopes",
    });
  return child;
}

export function requireTier({ maxTier }: Powers, tier: Tier, field = "tier"): void {
  if (!above(tier, maxTier)) return;
  throw forbidden(
    field,
    tier === "full_access"
      ? "only an admin, or a token that one gave that maxTier, grants full_access"
      : `this token's maxTier is ${maxTier}`,
  );
}

export function profileNameFor(powers: Powers, asked: string | undefined): string {
  requireUnbound(powers);
  const { profiles } = powers;
  const name = asked ?? (profiles && !profiles.includes("default") ? profiles[0] : undefined) ?? "default";
  if (profiles && !profiles.includes(name))
    throw forbidden("profile", `this token may use only ${profiles.join(", ")}`);
  return name;
}

/** The field, or its part, in which a request departs from the profile. Saying what the profile says is no change. */
function departure(field: Lockable, asked: unknown, own: unknown): string | undefined {
  if (asked === undefined) return undefined;
  if (field === "limits" || field === "env" || field === "runnerLabels") {
    const key = Object.entries(asked as object).find(
      ([name, value]) => value !== (own as Record<string, unknown>)?.[name],
    )?.[0];
    return key && `${field}.${key}`;
  }
  if (field === "isolation" || field === "secrets") {
    const allowed = (each: unknown): boolean =>
      own ? ([own].flat() as unknown[]).includes(each) : field === "isolation" && each !== "host";
    return [asked].flat().every(allowed) ? undefined : field;
  }
  const same =
    field === "image"
      ? fullReference(`${asked}`) === fullReference(`${own ?? ""}`)
      : canonical(asked) === canonical(own ?? []);
  return same ? undefined : field;
}

/** A create with its profile applied. */
export type Applied = CreateSandbox &
  Required<Pick<CreateSandbox, "network" | "readOnlyRoot" | "tier">> & { limits: SandboxLimits };

/** `diskMb` is that of the snapshot that it starts from. */
export function applyProfile(powers: Powers, profile: Profile, request: CreateSandbox, diskMb?: number): Applied {
  const { name, maxLimits = {} } = profile;
  const { image, isolation, minEnforcement, network, readOnlyRoot, idleMs } = profile;
  const own = { image, isolation, minEnforcement, network, readOnlyRoot, idleMs };
  const fields = {
    ...own,
    limits: profile.limits,
    env: profile.env,
    secrets: profile.secrets,
    runnerLabels: profile.runnerLabels,
    tier: profile.tier,
  };
  const locks = lockedIn(profile);
  for (const field of locks) {
    const part = departure(field, request[field], fields[field as keyof typeof fields]);
    if (part) throw locked(part, `the profile ${name} locks it`);
  }
  const writable = request.mounts?.findIndex(({ mode }) => mode === "rw") ?? -1;
  if (profile.readOnlyWorkspace && writable >= 0)
    throw locked(`mounts.${writable}.mode`, `the profile ${name} allows only ro`);
  const limits = { ...profile.limits, ...(diskMb && !locks.includes("limits") && { diskMb }), ...request.limits };
  for (const key of Object.keys(maxLimits) as Array<keyof SandboxLimits>) {
    if (limits[key] > (maxLimits[key] ?? Infinity))
      throw locked(`limits.${key}`, `the profile ${name} allows at most ${maxLimits[key]}`);
  }
  const tier = request.tier ?? (powers.maxTier === "read_only" ? "read_only" : profile.tier);
  requireTier(powers, tier);
  const merged = {
    env: { ...profile.env, ...request.env },
    runnerLabels: { ...profile.runnerLabels, ...request.runnerLabels },
    secrets: [...new Set([...(profile.secrets ?? []), ...(request.secrets ?? [])])].sort(),
  };
  const given = Object.fromEntries(Object.entries(request).filter(([, value]) => value !== undefined));
  return { ...own, ...given, ...merged, profile: name, limits, tier };
}

/** Variables, another image or a writable one could make a tool do anything. */
function lockedIn({ locked, tools }: Profile): Lockable[] {
  return tools ? [...new Set<Lockable>([...locked, "env", "image", "readOnlyRoot"])] : locked;
}

export function rulesOf(profile: Profile): Rules {
  const { longestWaitMs, allowRoot, tools, env } = profile;
  return { longestWaitMs, allowRoot, locked: lockedIn(profile), tools, toolPath: tools && env?.PATH };
}

export function checkPatch(
  powers: Powers,
  sandbox: { profile: string; rules: Rules } & Pick<PatchSandbox, "network" | "idleMs">,
  patch: PatchSandbox,
): void {
  const changed = (["network", "idleMs"] as const).filter((field) => departure(field, patch[field], sandbox[field]));
  const field = changed.find((each) => sandbox.rules.locked.includes(each));
  if (field) throw locked(field, `the profile ${sandbox.profile} locks it`);
  if (!changed.includes("network")) return;
  if (powers.sandboxId) throw forbidden("network", "a token that is bound to a sandbox cannot change it");
  // It would change what running processes, and approved ones, can do.
  if (powers.maxTier === "read_only") throw forbidden("network", "a token whose maxTier is read_only cannot change it");
}

/** The exec that a request stands for, if the sandbox's rules allow it. */
export function applyRules(
  { tools, toolPath = SYSTEM_PATH, allowRoot, longestWaitMs }: Rules,
  request: CreateExec,
): CreateExec {
  const { tool: name, params, ...rest } = request;
  if (rest.user === "root" && !allowRoot)
    throw forbidden("user", "root needs a profile that allows it, such as workstation");
  if (rest.wait !== false && (rest.timeoutMs ?? 0) > longestWaitMs) {
    const message = `timeoutMs: this profile waits at most ${longestWaitMs} ms; use wait: false for a longer exec`;
    throw new SandplaneError("invalid", message, { field: "timeoutMs" });
  }
  if (!tools && name === undefined) return rest;
  const offered = tools
    ? `this sandbox runs only the tools ${Object.keys(tools).join(", ")}`
    : "this sandbox has no tools";
  const field = (["command", "argv", "env", "cwd", "user", "pty"] as const).find((key) => rest[key] !== undefined);
  if (tools && field) throw locked(field, offered);
  const tool = tools && name !== undefined && Object.hasOwn(tools, name) ? tools[name] : undefined;
  if (!tool) throw new SandplaneError("invalid", `tool: ${offered}`, { field: "tool" });
  // The usual PATH starts in the sandbox's home, where a written file could stand in for the tool.
  return { ...rest, argv: argvOf(tool, params ?? {}), env: { PATH: toolPath } };
}

/** Where only tools run, a file call has the user's own rights: with root's, it could replace a tool's program. */
export function applyFileRules<Params extends object>({ tools }: Rules, params: Params & Acting): Params {
  if (!tools) return params;
  if (params.user === "root") throw locked("user", "this sandbox runs only its tools, so file calls cannot be root's");
  return params.pastModes ? { ...params, pastModes: false } : params;
}

/** What listens on a port may do anything that it is asked, and not only what a tool does. */
export function requireOpenPorts({ tools }: Rules): void {
  if (tools) throw locked("port", "this sandbox runs only its tools, so its ports cannot be reached");
}

/** Whether each exec, input and write needs approval. */
export function isGated({ maxTier }: Powers, { tier }: { tier: Tier }): boolean {
  return tier === "read_only" || maxTier === "read_only";
}

export function createIsGated(tier: Tier, mounts: Mount[]): boolean {
  return tier !== "full_access" && mounts.some(({ mode }) => mode === "rw");
}

/** `lineage` is the decider and then the tokens that made it. */
export function requireIndependent(askedBy: string, lineage: string[]): void {
  if (lineage.includes(askedBy))
    throw new SandplaneError(
      "forbidden",
      "an approval cannot be given by the token that asked for it, or by one that it made",
    );
}
