import type { SandboxHandle } from "../sandbox-handle.ts";

/** If its owner is killed, a temporary sandbox goes after this long. */
export const SAFETY_TTL_MS = 6 * 3_600_000;
const RENEW_MS = 5 * 60_000;

/** Keeps putting off a temporary sandbox's expiry. Returns what stops that. */
export function keepAlive(sandbox: SandboxHandle): () => void {
  // Dozens of renewals in a row must fail before it matters.
  const timer = setInterval(() => sandbox.update({ ttlMs: SAFETY_TTL_MS }).catch(() => {}), RENEW_MS).unref();
  return () => clearInterval(timer);
}
