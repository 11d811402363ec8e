import type { Profile } from "../../protocol/api/profiles.ts";
import type { Offers } from "../../protocol/api/runners.ts";
import type { CreateSandbox } from "../../protocol/api/sandboxes.ts";
import { canonical } from "../../protocol/canonical.ts";
import { fullReference } from "../../protocol/images.ts";
import { DEFAULT_IDLE_MS } from "../../protocol/profiles.ts";
import { toMillicpus } from "../db/allowance.ts";
import type { Demands, SandboxRow } from "../db/schema.ts";
import { refuseOversized } from "../http/parse.ts";
import { type Applied, rulesOf } from "../policy/policy.ts";
import { resolveMounts } from "./mounts.ts";
import { weakerThan } from "./placement.ts";
import { viewSandbox } from "./view.ts";

export type Settings = Pick<
  SandboxRow,
  | "name"
  | "profile"
  | "rules"
  | "setup"
  | "demands"
  | "network"
  | "tier"
  | "secrets"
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

/** A create, with its profile applied, as the record has it. */
export function resolveSettings(
  request: Applied,
  profile: Profile,
  found: Pick<Demands, "image" | "boundSecrets">,
): Settings {
  const {
    onTtl = "delete",
    env = {},
    labels = {},
    runnerLabels = {},
    secrets = [],
    network,
    tier,
    readOnlyRoot,
  } = request;
  const { isolation, architecture, minEnforcement } = request;
  const { readOnlyWorkspace, allowRoot } = profile;
  const setup = { readOnlyRoot, readOnlyWorkspace, allowRoot, mounts: resolveMounts(request) };
  refuseOversized([env, request.artifacts, setup.mounts], "env, artifacts and mounts");
  const { cpus, ...limits } = request.limits;
  const demands = { ...found, isolation: isolation && [isolation].flat(), architecture, minEnforcement };
  return {
    ...{
      name: request.name ?? null,
      profile: profile.name,
      rules: rulesOf(profile),
      setup,
      demands,
      network,
      tier,
      secrets,
    },
    ...{ millicpus: toMillicpus(cpus), ...limits, onTtl },
    ...{ env, labels, runnerLabels, idleMs: request.idleMs ?? DEFAULT_IDLE_MS, ttlMs: request.ttlMs ?? null },
  };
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
    ...(rest.secrets && { secrets: [...new Set([...rest.secrets, ...row.secrets])].sort() }),
    ...(rest.mounts && { mounts: resolveMounts(request) }),
  };
  const differing = (asked: object, actual: Record<string, unknown>): string | undefined =>
    Object.entries(asked).find(([key, value]) => canonical(value) !== canonical(actual[key]))?.[0];
  const actual = viewSandbox(row);
  const rounded = { ...limits, ...(limits.cpus && { cpus: toMillicpus(limits.cpus) / 1000 }) };
  const limit = differing(rounded, actual.limits);
  return limit ? `limits.${limit}` : differing({ ...rest, ...written }, { ...actual, env: row.env });
}
