import { type Command, InvalidArgumentError } from "commander";
import { LIMITS } from "../../protocol/limits.ts";
import type { AuditEntry, AuditFilter } from "../sdk/audit.ts";
import { hasCode, type Sandplane } from "../sdk/index.ts";
import { admin, type ClientFlags, findSandbox, showing } from "./connect.ts";
import { type Columns, printList, showTime, visible, warn, write } from "./print.ts";
import { duration } from "./values.ts";

interface AuditFlags extends ClientFlags, Omit<AuditFilter, "tenantId" | "sandboxId"> {
  tenant?: string;
  sandbox?: string;
  limit?: number;
  export?: boolean;
}

const DEFAULT_LIMIT = 50;

const COLUMNS: Columns<AuditEntry> = {
  TIME: (entry) => showTime(entry.time),
  ACTOR: (entry) => entry.actor,
  ACTION: (entry) => entry.action,
  SANDBOX: (entry) => entry.sandboxId,
  TARGET: (entry) => entry.target ?? entry.approvalId,
  OUTCOME: ({ outcome, code }) => (code ? `${outcome}: ${code}` : outcome),
  COUNT: (entry) => entry.count,
  DETAILS: ({ details }) => (Object.keys(details).length > 0 ? JSON.stringify(details) : null),
};

function time(text: string): string {
  if (/^[\d.]+[a-z]+$/i.test(text)) return new Date(Date.now() - duration(text)).toJSON() ?? text;
  if (/^\d{4}-\d\d-\d\d$/.test(text)) return `${text}T00:00:00Z`;
  if (/^\d{4}-\d\d-\d\dT/.test(text)) return text;
  throw new InvalidArgumentError(
    "Give how long ago, such as 2h, or a time such as 2030-01-31 or 2030-01-31T12:00:00Z.",
  );
}

function count(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError("Give a whole number above 0.");
  return Number(text);
}

/** The log outlives a sandbox, so an id need not be known any more. */
async function sandboxIdOf(plane: Sandplane, idOrName: string): Promise<string> {
  try {
    return (await findSandbox(plane, idOrName)).id;
  } catch (error) {
    if (hasCode(error, "not_found", "forbidden") && /^sb\w{23}$/.test(idOrName)) return idOrName;
    throw error;
  }
}

async function audit(flags: AuditFlags): Promise<void> {
  const { tenant: tenantId, since, until, actor, action, outcome, sandbox, limit = DEFAULT_LIMIT } = flags;
  if (flags.export && flags.limit) throw new Error("--export takes no --limit: narrow it with --since and --until");
  const plane = admin(flags);
  const sandboxId = sandbox && (tenantId ? sandbox : await sandboxIdOf(plane, sandbox));
  const filter = { tenantId, since, until, actor, action, outcome, sandboxId };
  if (flags.export) {
    for await (const entry of plane.audit.export(filter)) await write("stdout", `${visible(JSON.stringify(entry))}\n`);
    return;
  }
  const entries: AuditEntry[] = [];
  for await (const entry of plane.audit.list({ ...filter, pageSize: Math.min(limit + 1, LIMITS.pageSize) })) {
    if (entries.push(entry) > limit) break;
  }
  await printList(entries.slice(0, limit), COLUMNS, flags);
  if (entries.length > limit) warn(`there are more than these ${limit}: raise --limit, or use --export`);
}

export function registerAudit(program: Command): void {
  showing(program, "audit", "show who did what and when, newest first")
    .option("--since <time>", "from this time, or this long ago", time)
    .option("--until <time>", "before this time, or this long ago", time)
    .option("--actor <id>", "a token's id, a runner's id, or admin")
    .option("--action <name>", "such as exec.start or files.write")
    .option("--sandbox <sandbox>", "its id, or its name in your own tenant")
    .option("--outcome <outcome>", "ok, refused, failed or started")
    .option("--tenant <id>", "another tenant's log, for an admin")
    .option("--limit <count>", `show this many; ${DEFAULT_LIMIT} by default`, count)
    .option("--export", "print all that match as JSON Lines, oldest first")
    .action(audit);
}
