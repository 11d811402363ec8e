import { SandplaneError } from "../../protocol/errors.ts";

export interface SandplaneOptions {
  /** `SANDPLANE_URL` by default. */
  url?: string | undefined;
  /** `SANDPLANE_TOKEN` by default. */
  token?: string | undefined;
  /** Replaces the global fetch, with a service binding's for example. */
  fetch?: (url: string, init: RequestInit) => Promise<Response>;
  /** How long to keep retrying an operation that makes no progress. 30 s by default; 0 turns retries off. */
  retryMs?: number;
  /** Makes a gated call wait for its approval, and then go on. A function is told each id. */
  waitForApproval?: boolean | ((approvalId: string) => void) | undefined;
}

export type Settings = { [Key in keyof SandplaneOptions]-?: NonNullable<SandplaneOptions[Key]> };

function required(given: string | undefined, option: string, variable: string): string {
  const { process } = globalThis as { process?: { env?: Record<string, string | undefined> } };
  const value = given ?? process?.env?.[variable];
  if (!value) throw new SandplaneError("invalid", `no ${option}: pass one, or set ${variable}`);
  return value;
}

/** The form that paths are appended to. The error leaves the text out, since it may hold a secret. */
export function normalizeUrl(text: string): string {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password || url.search || url.hash) {
    throw new SandplaneError("invalid", "the url must be http(s)://HOST[:PORT][/PATH], without a password or query");
  }
  return url.origin + url.pathname.replace(/\/+$/, "");
}

export function settingsFrom(options: SandplaneOptions): Settings {
  const url = normalizeUrl(required(options.url, "url", "SANDPLANE_URL"));
  const token = required(options.token, "token", "SANDPLANE_TOKEN").trim();
  // fetch would refuse such a header too, but with the token in its message.
  if (!/^[\x20-\x7e]+$/.test(token)) throw new SandplaneError("invalid", "the token must be one line of ASCII text");
  const { retryMs = 30_000, fetch: send = (target, init) => fetch(target, init) } = options;
  if (!(retryMs >= 0)) throw new SandplaneError("invalid", "retryMs must be 0 or more");
  return { url, token, retryMs, fetch: send, waitForApproval: options.waitForApproval ?? false };
}
