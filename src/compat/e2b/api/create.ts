import { Labels } from "../../../../protocol/api/common.ts";
import type { CreateSandbox } from "../../../../protocol/api/sandboxes.ts";
import { hasCode, SandplaneError } from "../../../../protocol/errors.ts";
import { LIMITS } from "../../../../protocol/limits.ts";
import { actorOf, type Caller } from "../../../access/caller.ts";
import { detailsOf } from "../../../audit/details.ts";
import type { E2bSettings, SandboxRow } from "../../../db/schema.ts";
import { refuseOversized } from "../../../http/parse.ts";
import { profileNameFor } from "../../../policy/policy.ts";
import { findProfile } from "../../../policy/profiles.ts";
import { createSandbox, forkSandbox } from "../../../sandboxes/create.ts";
import { requireLive } from "../../../sandboxes/lookup.ts";
import { networkOf } from "./network.ts";
import { DEFAULT_TIMEOUT_MS, type NewSandbox } from "./requests.ts";
import { noTemplate, resolveTemplate } from "./templates.ts";

const METADATA_BYTES = 64 * 1024;
/** The second is for runners that cannot give root. */
const PROFILES = ["workstation", "network_basic"];

function profilesFor(caller: Caller): string[] {
  const usable = PROFILES.filter((name) => caller.profiles?.includes(name) ?? true);
  return usable.length > 0 ? usable : [profileNameFor(caller, undefined)];
}

/** What fits is a label too, so that the native API can filter and total by it. */
function labelsOf(metadata: Record<string, string>): Labels {
  const fitting = Object.entries(metadata).filter(([key, value]) => Labels.safeParse({ [key]: value }).success);
  return Object.fromEntries(fitting.slice(0, LIMITS.labels));
}

function settingsOf({ env }: Caller, body: NewSandbox): E2bSettings {
  const { allowOut, denyOut, allowPublicTraffic, maskRequestHost } = body.network ?? {};
  const [autoResume, coldAutoPause] = [body.autoResume?.enabled ?? false, body.autoPauseMemory === false];
  if (autoResume && coldAutoPause)
    throw new SandplaneError("invalid", "autoResume: cannot go with autoPauseMemory false", { field: "autoResume" });
  refuseOversized(body.metadata ?? {}, "metadata's keys and values", METADATA_BYTES);
  return {
    template: body.templateID,
    metadata: body.metadata ?? {},
    timeoutMs: body.timeout ?? DEFAULT_TIMEOUT_MS,
    autoResume,
    coldAutoPause,
    egress: { allowOut, denyOut, allow_internet_access: body.allow_internet_access },
    publicPorts: allowPublicTraffic ?? env.E2B_PUBLIC_TRAFFIC === "true",
    hostMask: maskRequestHost,
  };
}

export async function create(caller: Caller, body: NewSandbox, key: string | undefined): Promise<SandboxRow> {
  const e2b = settingsOf(caller, body);
  const network = networkOf(e2b.egress);
  const source = await resolveTemplate(caller, e2b.template);
  const attempt = async ([profile = "", ...others]: string[]): Promise<SandboxRow> => {
    const keepsIdle = (await findProfile(caller, profile))?.locked.includes("idleMs");
    const request: CreateSandbox = {
      ...source,
      ...{ profile, env: body.envVars ?? {}, labels: labelsOf(e2b.metadata) },
      ...{ ttlMs: e2b.timeoutMs, onTtl: body.autoPause ? "pause" : "delete" },
      // Only its timeout ends it: an idle stop would take its background processes.
      ...(!keepsIdle && { idleMs: 0 }),
      // The SDKs ask for the internet unasked, which must not open what a profile closes.
      ...(network !== "on" && { network }),
    };
    caller.note?.({ details: detailsOf(request) });
    try {
      const { sandbox } = await createSandbox(caller, request, key, undefined, { e2b, passHolders: [actorOf(caller)] });
      return requireLive(sandbox);
    } catch (error) {
      if (!hasCode(error, "no_runner", "source_failed")) throw error;
      const { field } = error.details;
      if (field === "profile" && others.length > 0) return attempt(others);
      const noImage = source.image && (field === "image" || error.code === "source_failed");
      throw noImage ? noTemplate(e2b.template, `it is no snapshot, and as an image: ${error.message}`) : error;
    }
  };
  const row = await attempt(profilesFor(caller));
  caller.note?.({ sandboxId: row.id });
  return row;
}

export async function fork(caller: Caller, { id, onTtl, e2b }: SandboxRow, ttlMs: number): Promise<SandboxRow> {
  const extra = { e2b: e2b && { ...e2b, timeoutMs: ttlMs, paused: undefined }, passHolders: [actorOf(caller)] };
  return (await forkSandbox(caller, id, { ttlMs, onTtl }, undefined, extra)).sandbox;
}
