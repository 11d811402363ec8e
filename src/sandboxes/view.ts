import type { Sandbox, SandboxLimits } from "../../protocol/api/sandboxes.ts";
import { WORKSPACE } from "../../protocol/guest.ts";
import { isoTime } from "../db/database.ts";
import type { SandboxRow } from "../db/schema.ts";

/** What every sandbox has, because no other value is supported. */
export const FIXED = { network: "off", tier: "sandbox_edit" } as const;

export function limitsOf({ millicpus, memoryMb, pids, diskMb }: SandboxRow): SandboxLimits {
  return { cpus: millicpus / 1000, memoryMb, pids, diskMb };
}

/** Its variables are left out: they often hold secrets, and any token that can read would see them. */
export function viewSandbox(row: SandboxRow): Sandbox {
  const { id, name, state, reason, runnerId, profile, image, isolation, enforcement, labels, runnerLabels } = row;
  const { forkOf = null, snapshot = null, artifacts = [] } = row.origin;
  return {
    ...{ id, name, state, reason, runnerId, profile, image, isolation, limits: limitsOf(row), enforcement },
    ...{ ...FIXED, labels, runnerLabels, idleMs: row.idleMs, ttlMs: row.ttlMs, onTtl: row.onTtl },
    ...{ ...row.setup, fallbackReason: row.fallbackReason, forkOf, snapshot, artifacts },
    expiresAt: isoTime(row.expiresAt),
    createdAt: isoTime(row.createdAt),
    description: `Linux sandbox on the ${image} image, working folder ${isolation === "host" ? "$PWD" : WORKSPACE}${row.setup.readOnlyWorkspace ? " (read-only)" : ""}, network ${FIXED.network}, tier ${FIXED.tier}, isolation ${isolation === "host" ? "none (host)" : isolation}.`,
  };
}
