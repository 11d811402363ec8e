// All that the log takes from a request passes through here.
import { maskCredentials } from "../../protocol/redact.ts";
import { shellQuote } from "../../protocol/shell.ts";
import { AUDIT } from "./limits.ts";

type Fields = Record<string, unknown>;

/** The fields of a query or a body that are kept. Any other, and so any new one, is left out. */
const KEPT = new Set([
  ...["name", "profile", "image", "isolation", "tier", "network", "limits", "mounts", "secrets", "snapshot"],
  ...["ttlMs", "idleMs", "readOnlyRoot", "tool", "user", "cwd", "pty", "signal", "path", "from", "to", "recursive"],
  ...["upload", "commit", "tenantId", "sandboxId", "scopes", "profiles", "maxTier", "expiresInMs", "quota", "hosts"],
  ...["decision", "approvalMs", "auditRetentionMs", "port", "public", "since", "until"],
]);

/** Past this, no credential can have begun in the part that is kept and still be unrecognised. */
const SEARCHED_LENGTH = 32_768;

/** The start of a user's text, without what looks like a credential. */
export function excerpt(text: string): string {
  const clean = maskCredentials(text.slice(0, SEARCHED_LENGTH));
  const start = clean.length > AUDIT.textLength ? `${clean.slice(0, AUDIT.textLength - 1)}…` : clean;
  return start.toWellFormed().replaceAll("\0", "\ufffd");
}

function shortened(value: unknown): unknown {
  if (typeof value === "string") return excerpt(value);
  if (Array.isArray(value))
    return [...value.slice(0, AUDIT.listLength).map(shortened), ...(value.length > AUDIT.listLength ? ["…"] : [])];
  if (typeof value !== "object" || value === null) return value;
  return Object.fromEntries(Object.entries(value).map(([name, each]) => [name, shortened(each)]));
}

/** A login, a query and even a path can be what grants access. */
function originOf(url: unknown): string | null | undefined {
  return typeof url === "string" ? URL.parse(url)?.origin : url === null ? null : undefined;
}

function derived(fields: Fields): Fields {
  const { git, tarball } = (fields.seed ?? fields) as Partial<Record<"git" | "tarball", { url?: string }>>;
  const repository = git?.url && URL.parse(git.url);
  return {
    command: Array.isArray(fields.argv) ? fields.argv.map(shellQuote).join(" ") : fields.command,
    git: repository ? repository.origin + repository.pathname : undefined,
    tarball: tarball && (originOf(tarball.url) ?? "inline"),
    webhook: originOf(fields.webhookUrl),
  };
}

/** Takes a request's validated fields. */
export function detailsOf(fields: Fields): Fields {
  const details: Fields = {};
  let room: number = AUDIT.detailsLength;
  const kept = Object.entries(fields).filter(([name]) => KEPT.has(name));
  for (const [name, whole] of [...Object.entries(derived(fields)), ...kept]) {
    if (whole === undefined) continue;
    const value = shortened(whole);
    const { length } = JSON.stringify(value);
    details[name] = length <= room ? value : "…";
    if (length <= room) room -= length;
  }
  return details;
}
