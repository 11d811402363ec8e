import { asSandplaneError, SandplaneError } from "../../protocol/errors.ts";
import type { SandboxReport } from "../../protocol/link.ts";
import type { SandboxRecord } from "./store.ts";

export function sandboxReport({ id, generation, state, reason }: SandboxRecord): SandboxReport {
  return { id, generation, state, ...(reason && { reason: reason.slice(0, 1000).toWellFormed() }) };
}

export function gone({ id, reason, failure }: SandboxRecord): SandplaneError {
  return failure ? SandplaneError.from(failure) : new SandplaneError("not_found", `sandbox ${id} is gone: ${reason}`);
}

/** A seed's or an artifact's own error stays as it is. Others must not look like a cut link, which would be retried. */
export function startFailure(cause: unknown): SandplaneError {
  const error = asSandplaneError(cause);
  const ours = ["internal", "disconnected", "sandbox_stopped"].includes(error.code);
  return ours ? new SandplaneError("start_failed", `the sandbox could not start: ${error.message}`) : error;
}
