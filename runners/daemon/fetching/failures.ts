import { hasCode, messageOf, SandplaneError } from "../../../protocol/errors.ts";

/** A failure that already names its own field. */
export class BadField extends SandplaneError {}

/** A URL as errors and logs show it. Its userinfo and query can be secret. */
export function shown(url: URL): string {
  return url.origin + url.pathname;
}

/** What the caller is told. It never looks like a cut link or a declined start, which would be retried. */
export function failure(cause: unknown, field: string, what: string): SandplaneError {
  if (cause instanceof BadField) return cause;
  const full = ["ENOSPC", "EDQUOT"].includes((cause as NodeJS.ErrnoException | undefined)?.code ?? "");
  const kept = hasCode(cause, "forbidden", "invalid", "too_large", "disk_full") ? cause.code : "source_failed";
  return new SandplaneError(full ? "disk_full" : kept, `${what}: ${messageOf(cause)}`, { field });
}
