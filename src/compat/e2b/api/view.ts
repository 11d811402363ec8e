import { canonical } from "../../../../protocol/canonical.ts";
import { hasCode } from "../../../../protocol/errors.ts";
import { LIMITS } from "../../../../protocol/limits.ts";
import { actorOf, type Caller } from "../../../access/caller.ts";
import { issuePass } from "../../../access/passes.ts";
import { isoTime } from "../../../db/database.ts";
import type { SandboxRow } from "../../../db/schema.ts";
import type { HttpContext } from "../../../http/enter.ts";
import { parentOf } from "../../../previews/hosts.ts";
import { noteIssued } from "./issued.ts";
import { listsOf, networkOf } from "./network.ts";

type View = Record<string, unknown>;

/** The lowest at which the SDKs use all of their features. */
const ENVD_VERSION = "0.6.4";

export const PAUSED: Array<SandboxRow["state"]> = ["paused", "stopped"];
export const isPaused = ({ state }: SandboxRow): boolean => PAUSED.includes(state);

/** With no domain at all, an SDK would send a sandbox's traffic and tokens to E2B's. */
function domainOf({ env, req }: HttpContext): string {
  try {
    return parentOf(env, new URL(req.url)).host;
  } catch (error) {
    if (hasCode(error, "not_supported")) return "no-preview-domain.invalid";
    throw error;
  }
}

function identity({ id, e2b, image }: SandboxRow): View {
  const template = e2b?.template ?? image;
  return { sandboxID: id, templateID: template, alias: template, clientID: "sandplane", envdVersion: ENVD_VERSION };
}

/** What an SDK needs to work in a sandbox. The passes can do no more than the caller's token. */
export async function viewConnected(caller: Caller, context: HttpContext, row: SandboxRow): Promise<View> {
  const [envdAccessToken, trafficAccessToken] = await Promise.all([
    issuePass(caller.env, "spe", row.id, actorOf(caller)),
    issuePass(caller.env, "spt", row.id, actorOf(caller)),
    noteIssued(caller, row),
  ]);
  return { ...identity(row), envdAccessToken, trafficAccessToken, domain: domainOf(context) };
}

export const cpuCountOf = (cpus: number): number => Math.ceil(cpus);

export function viewListed(row: SandboxRow): View {
  const { e2b, createdAt, expiresAt } = row;
  const unending = isPaused(row) ? (e2b?.paused?.at ?? Date.now()) : createdAt + LIMITS.ttlMs;
  return {
    ...identity(row),
    ...{ startedAt: isoTime(createdAt), endAt: isoTime(expiresAt ?? unending) },
    ...{ cpuCount: cpuCountOf(row.millicpus / 1000), memoryMB: row.memoryMb, diskSizeMB: row.diskMb },
    metadata: e2b?.metadata ?? row.labels,
    state: isPaused(row) ? "paused" : "running",
    volumeMounts: [],
  };
}

export function viewDetail(context: HttpContext, row: SandboxRow): View {
  const { egress = {}, publicPorts = false, hostMask, autoResume = false } = row.e2b ?? {};
  // The profile, or the native API, may have had the last word.
  const holds = canonical(networkOf(egress)) === canonical(row.network);
  const { allowOut, denyOut } = holds ? egress : listsOf(row.network);
  return {
    ...viewListed(row),
    domain: domainOf(context),
    allowInternetAccess: holds ? (egress.allow_internet_access ?? null) : row.network !== "off",
    network: {
      ...{ allowOut: allowOut ?? undefined, denyOut: denyOut ?? undefined },
      ...{ allowPublicTraffic: publicPorts, maskRequestHost: hostMask },
    },
    lifecycle: { autoResume, onTimeout: row.onTtl === "pause" ? "pause" : "kill" },
  };
}
