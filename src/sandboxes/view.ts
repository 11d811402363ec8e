import type { Sandbox, SandboxLimits } from "../../protocol/api/sandboxes.ts";
import { WORKSPACE } from "../../protocol/guest.ts";
import { isoTime } from "../db/database.ts";
import type { SandboxRow } from "../db/schema.ts";

export function limitsOf({ millicpus, memoryMb, pids, diskMb }: SandboxRow): SandboxLimits {
  return { cpus: millicpus / 1000, memoryMb, pids, diskMb };
}

function describe({ image, isolation, setup, network, tier, rules }: SandboxRow): string {
  const folder = `${isolation === "host" ? "$PWD" : WORKSPACE}${setup.readOnlyWorkspace ? " (read-only)" : ""}`;
  const reach = typeof network === "string" ? network : `only to ${network.allow.join(" ") || "nothing"}`;
  const tools = rules.tools ? ` It runs only the tools ${Object.keys(rules.tools).join(", ")}.` : "";
  return `Linux sandbox on the ${image} image, working folder ${folder}, network ${reach}, tier ${tier}, isolation ${isolation === "host" ? "none (host)" : isolation}.${tools}`;
}

/** Its variables are left out: they often hold secrets, and any token that can read would see them. */
export function viewSandbox(row: SandboxRow): Sandbox {
  const { id, name, state, reason, runnerId, profile, image, isolation, enforcement, labels, runnerLabels } = row;
  const {
    network,
    tier,
    secrets,
    rules: { tools },
  } = row;
  const { forkOf = null, snapshot = null, artifacts = [] } = row.origin;
  return {
    ...{ id, name, state, reason, runnerId, profile, image, isolation, limits: limitsOf(row), enforcement },
    ...{ network, tier, secrets, tools: tools ? Object.keys(tools) : null },
    ...{ labels, runnerLabels, idleMs: row.idleMs, ttlMs: row.ttlMs, onTtl: row.onTtl },
    ...{ ...row.setup, fallbackReason: row.fallbackReason, forkOf, snapshot, artifacts },
    expiresAt: isoTime(row.expiresAt),
    createdAt: isoTime(row.createdAt),
    description: describe(row),
  };
}
