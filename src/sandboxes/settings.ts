import type { Offers } from "../../protocol/api/runners.ts";
import type { CreateSandbox } from "../../protocol/api/sandboxes.ts";
import { SandplaneError } from "../../protocol/errors.ts";
import { fullReference } from "../../protocol/images.ts";
import { DEFAULT_IDLE_MS, PROFILES, type Profile, type ProfileName } from "../../protocol/profiles.ts";
import { toMillicpus } from "../db/allowance.ts";
import type { SandboxRow } from "../db/schema.ts";
import { refuseOversized } from "../http/parse.ts";
import { resolveMounts } from "./mounts.ts";
import type { Sources } from "./origin.ts";
import { weakerThan } from "./placement.ts";
import { FIXED, viewSandbox } from "./view.ts";

export type Settings = Pick<
  SandboxRow,
  | "name"
  | "profile"
  | "setup"
  | "demands"
  | "millicpus"
  | "memoryMb"
  | "pids"
  | "diskMb"
  | "onTtl"
  | "env"
  | "labels"
  | "runnerLabels"
  | "idleMs"
  | "ttlMs"
>;

export function refuseUnsupported(request: Pick<CreateSandbox, keyof typeof FIXED>): void {
  for (const [field, only] of Object.entries(FIXED)) {
    if ((request[field as keyof typeof FIXED] ?? only) === only) continue;
    throw new SandplaneError("not_supported", `${field}: only ${JSON.stringify(only)} is supported yet`, { field });
  }
}

function profileOf({ profile = "default" }: CreateSandbox): ProfileName {
  if (Object.hasOwn(PROFILES, profile)) return profile as ProfileName;
  throw new SandplaneError("invalid", `profile: there is no profile ${profile}`, { field: "profile" });
}

function setupOf(request: CreateSandbox, name: ProfileName): Settings["setup"] {
  const profile: Profile = PROFILES[name];
  const { readOnlyWorkspace, allowRoot } = profile;
  const mounts = resolveMounts(request);
  const writable = mounts.findIndex(({ mode }) => readOnlyWorkspace && mode === "rw");
  const field =
    profile.locked.find((key) => (request[key] ?? profile[key]) !== profile[key]) ??
    (writable >= 0 && `mounts.${writable}.mode`);
  if (field) throw new SandplaneError("profile_locked", `${field}: the profile ${name} locks it`, { field });
  return { readOnlyRoot: request.readOnlyRoot ?? profile.readOnlyRoot, readOnlyWorkspace, allowRoot, mounts };
}

/** What a create asks for, with the defaults of its snapshot and then of its profile filled in. */
export function resolveSettings(request: CreateSandbox, { image, diskMb }: Sources): Settings {
  const {
    onTtl = "delete",
    env = {},
    labels = {},
    runnerLabels = {},
    isolation,
    architecture,
    minEnforcement,
  } = request;
  const profile = profileOf(request);
  const setup = setupOf(request, profile);
  refuseUnsupported({ ...request, network: request.network ?? PROFILES[profile].network });
  refuseOversized([env, request.artifacts, setup.mounts], "env, artifacts and mounts");
  const { cpus, ...limits } = { ...PROFILES[profile].limits, ...(diskMb && { diskMb }), ...request.limits };
  const demands = { image, isolation: isolation && [isolation].flat(), architecture, minEnforcement };
  return {
    ...{ name: request.name ?? null, profile, setup, demands, millicpus: toMillicpus(cpus), ...limits, onTtl },
    ...{ env, labels, runnerLabels, idleMs: request.idleMs ?? DEFAULT_IDLE_MS, ttlMs: request.ttlMs ?? null },
  };
}

/** JSON that does not depend on the order of keys. */
export function canonical(value: unknown): string {
  return JSON.stringify(value, (_, each) => {
    if (typeof each !== "object" || each === null || Array.isArray(each)) return each;
    return Object.fromEntries(Object.entries(each).sort(([a], [b]) => (a < b ? -1 : 1)));
  });
}

/** The first field that the request gives and the sandbox has otherwise. What it leaves out can be anything. */
export function differingField(request: CreateSandbox, row: SandboxRow, offers: Offers | null): string | undefined {
  const {
    wait: _,
    seed: __,
    artifacts: ___,
    limits = {},
    isolation = row.isolation,
    minEnforcement,
    architecture,
    ...rest
  } = request;
  if (![isolation].flat().includes(row.isolation)) return "isolation";
  if (architecture && architecture !== offers?.architecture) return "architecture";
  const { cpus, memoryMb, pids } = row.enforcement;
  if (weakerThan(minEnforcement ?? "none").some((by) => [cpus, memoryMb, pids].includes(by))) return "minEnforcement";
  const written = {
    ...(rest.image && { image: fullReference(rest.image) }),
    ...(rest.mounts && { mounts: resolveMounts(request) }),
  };
  const differing = (asked: object, actual: Record<string, unknown>): string | undefined =>
    Object.entries(asked).find(([key, value]) => canonical(value) !== canonical(actual[key]))?.[0];
  const actual = viewSandbox(row);
  const rounded = { ...limits, ...(limits.cpus && { cpus: toMillicpus(limits.cpus) / 1000 }) };
  const limit = differing(rounded, actual.limits);
  return limit ? `limits.${limit}` : differing({ ...rest, ...written }, { ...actual, env: row.env });
}
