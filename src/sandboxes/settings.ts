import type { CreateSandbox } from "../../protocol/api/sandboxes.ts";
import { SandplaneError } from "../../protocol/errors.ts";
import { DEFAULT_IDLE_MS, PROFILES } from "../../protocol/profiles.ts";
import { toMillicpus } from "../db/allowance.ts";
import type { SandboxRow } from "../db/schema.ts";
import { refuseOversized, refuseUnbuilt } from "../http/parse.ts";
import { FIXED, viewSandbox } from "./view.ts";

export type Settings = Pick<
  SandboxRow,
  | "name"
  | "profile"
  | "image"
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

const SUPPORTED = { ...FIXED, profile: "default", image: "system" } as const;

export function refuseUnsupported(request: Pick<CreateSandbox, keyof typeof SUPPORTED>): void {
  for (const [field, only] of Object.entries(SUPPORTED)) {
    if ((request[field as keyof typeof SUPPORTED] ?? only) === only) continue;
    throw new SandplaneError("not_supported", `${field}: only ${JSON.stringify(only)} is supported yet`, { field });
  }
}

/** What a create asks for, with the profile's defaults filled in. */
export function resolveSettings(request: CreateSandbox, defaultDiskMb?: number): Settings {
  const { mounts, onTtl = "delete", env = {}, labels = {}, runnerLabels = {} } = request;
  refuseUnbuilt({ mounts });
  refuseUnsupported(request);
  refuseOversized([env, request.artifacts], "env and artifacts");
  const { profile, image } = SUPPORTED;
  const { cpus, ...limits } = {
    ...PROFILES[profile].limits,
    ...(defaultDiskMb && { diskMb: defaultDiskMb }),
    ...request.limits,
  };
  return {
    ...{ name: request.name ?? null, profile, image, millicpus: toMillicpus(cpus), ...limits, onTtl },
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
export function differingField(request: CreateSandbox, row: SandboxRow): string | undefined {
  const { wait: _, seed: __, artifacts: ___, limits = {}, ...rest } = request;
  const differing = (asked: object, actual: Record<string, unknown>): string | undefined =>
    Object.entries(asked).find(([key, value]) => canonical(value) !== canonical(actual[key]))?.[0];
  const actual = viewSandbox(row);
  const rounded = { ...limits, ...(limits.cpus && { cpus: toMillicpus(limits.cpus) / 1000 }) };
  const limit = differing(rounded, actual.limits);
  return limit ? `limits.${limit}` : differing(rest, { ...actual, env: row.env });
}
