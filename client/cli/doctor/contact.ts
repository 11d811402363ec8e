import { messageOf } from "../../../protocol/errors.ts";
import { Verdict } from "./check.ts";

const TLS_ERROR = /CERT|TLS|SSL|SIGNATURE/;

export const isLoopback = (hostname: string): boolean =>
  /^(?:(?:.+\.)?localhost|127(?:\.\d+){3}|\[::1\])$/.test(hostname);

export function unreachable(error: unknown, fixes: { dns: string; tls: string }): Verdict {
  const cause = (error as Error).cause ?? error;
  const code = String((cause as NodeJS.ErrnoException).code ?? "");
  const fix = TLS_ERROR.test(code) ? fixes.tls : /ENOTFOUND|EAI_AGAIN/.test(code) ? fixes.dns : undefined;
  return new Verdict("failed", messageOf(cause) || code, fix);
}

/**
 * Asks with no token, so that none goes to a stranger, and returns the API's error. The Worker migrates D1 before it
 * looks for a token, so `unauthorized` says that the schema is current.
 */
export async function contact(url: string, signal: AbortSignal): Promise<{ code: string; message: string }> {
  const response = await fetch(`${url}/v1/sandboxes`, { redirect: "manual", signal }).catch((error) => {
    throw unreachable(error, {
      dns: "Check the host's name and its DNS record. A new one can take some minutes.",
      tls: "Serve a certificate for this name, with its chain. For a private authority, set NODE_EXTRA_CA_CERTS.",
    });
  });
  const { error } = ((await response.json().catch(() => null)) ?? {}) as { error?: { code: string; message: string } };
  if (error?.code && error.code !== "not_found") return error;
  const fix =
    "Give the API's own address. A login page, a redirect or a bot challenge in front of it stops runners too.";
  throw new Verdict("failed", `it answered HTTP ${response.status}, but not as a Sandplane API does`, fix);
}
