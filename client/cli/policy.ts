import { readFileSync } from "node:fs";
import type { Command } from "commander";
import { messageOf } from "../../protocol/errors.ts";
import type { Approval, Profile, PutProfile, Secret } from "../sdk/index.ts";
import { admin, type ClientFlags, clientCommand, showing } from "./connect.ts";
import { type Columns, printItem, printJson, printList, showTime } from "./print.ts";
import { duration, repeated, secretFromStdin } from "./values.ts";

const PROFILE_COLUMNS: Columns<Profile> = {
  NAME: (profile) => profile.name,
  NETWORK: ({ network }) => (typeof network === "string" ? network : network.allow.join(",")),
  CPUS: (profile) => profile.limits.cpus,
  MEMORY: (profile) => `${profile.limits.memoryMb}m`,
  TIER: (profile) => profile.tier,
  LOCKED: (profile) => profile.locked.join(","),
  TOOLS: (profile) => Object.keys(profile.tools ?? {}).join(","),
};

function readProfile(file: string): PutProfile {
  try {
    const {
      name: _,
      builtIn: __,
      ...definition
    } = JSON.parse(new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(file)));
    return definition;
  } catch (error) {
    // The parser's message would quote the file, which may hold variables.
    const cause =
      error instanceof SyntaxError ? (/at position.*/.exec(error.message)?.[0] ?? "it is not JSON") : messageOf(error);
    throw new Error(`cannot read the profile ${file} as UTF-8 JSON: ${cause}`);
  }
}

function registerProfiles(profiles: Command): void {
  showing(profiles, "ls", "list profiles").action(async (flags: ClientFlags) => {
    await printList(await admin(flags).profiles.list().all(), PROFILE_COLUMNS, flags);
  });
  showing(profiles, "show <name>", "print a profile, as JSON that put takes").action(
    async (name: string, flags: ClientFlags) => printJson(await admin(flags).profiles.get(name)),
  );
  showing(profiles, "put <name> <file>", "store a profile from a JSON file").action(
    async (name: string, file: string, flags: ClientFlags) =>
      printItem(await admin(flags).profiles.put(name, readProfile(file)), name, flags),
  );
  clientCommand(profiles, "rm <name>", "delete a profile; its sandboxes keep their rules").action(
    (name: string, flags: ClientFlags) => admin(flags).profiles.delete(name),
  );
}

const SECRET_COLUMNS: Columns<Secret> = {
  NAME: (secret) => secret.name,
  HOSTS: (secret) => secret.hosts?.join(",") ?? "none: a plain variable",
  UPDATED: (secret) => showTime(secret.updatedAt),
};

function registerSecrets(secrets: Command): void {
  clientCommand(secrets, "put <name>", "store a secret; its value comes from stdin")
    .option(
      "--host <host>",
      "show sandboxes a placeholder, and send the value only to this host (repeatable)",
      repeated,
    )
    .action(async (name: string, flags: ClientFlags & { host?: string[] }) => {
      await admin(flags).secrets.put(name, { value: await secretFromStdin("the value"), hosts: flags.host });
    });
  showing(secrets, "ls", "list secrets, without their values").action(async (flags: ClientFlags) => {
    await printList(await admin(flags).secrets.list().all(), SECRET_COLUMNS, flags);
  });
  clientCommand(secrets, "rm <name>", "delete a secret").action((name: string, flags: ClientFlags) =>
    admin(flags).secrets.delete(name),
  );
}

/** The request is never cut short, or its end could hide what matters. */
const APPROVAL_COLUMNS: Columns<Approval> = {
  ID: (approval) => approval.id,
  STATE: (approval) => approval.state,
  SANDBOX: (approval) => approval.sandboxId,
  ASKED_BY: (approval) => approval.askedBy,
  ACTION: (approval) => approval.action,
  REQUEST: (approval) => JSON.stringify(approval.request),
};

function registerApprovals(approvals: Command): void {
  showing(approvals, "ls", "list the approvals that wait for a decision")
    .option("--all", "and those that do not")
    .action(async (flags: ClientFlags & { all?: boolean }) => {
      await printList(
        await admin(flags)
          .approvals.list({ state: flags.all ? undefined : "pending" })
          .all(),
        APPROVAL_COLUMNS,
        flags,
      );
    });
  showing(approvals, "show <id>", "print what would be done").action(async (id: string, flags: ClientFlags) =>
    printJson(await admin(flags).approvals.get(id)),
  );
  for (const [decision, description] of [
    ["approve", "let the request run, once"],
    ["deny", "refuse the request"],
  ] as const) {
    showing(approvals, `${decision} <id>`, description).action(async (id: string, flags: ClientFlags) => {
      const approval = await admin(flags).approvals.decide(id, decision);
      await printItem(approval, approval.state, flags);
    });
  }
}

interface SettingsFlags extends ClientFlags {
  approvalTime?: number;
  auditRetention?: number;
  webhook?: string | false;
}

async function settings(flags: SettingsFlags): Promise<void> {
  const { approvalTime: approvalMs, auditRetention: auditRetentionMs, webhook } = flags;
  const patch = { approvalMs, auditRetentionMs, webhookUrl: webhook === false ? null : webhook };
  const changes = Object.values(patch).some((value) => value !== undefined);
  await printJson(await (changes ? admin(flags).settings.update(patch) : admin(flags).settings.get()));
}

export function registerPolicy(program: Command): void {
  registerProfiles(program.command("profiles").description("list and store profiles"));
  registerSecrets(program.command("secrets").description("store, list and delete secrets"));
  registerApprovals(program.command("approvals").description("list, approve and deny gated requests"));
  showing(program, "settings", "print the tenant's settings, after any changes")
    .option("--approval-time <duration>", "how long an approval can be decided, and then used", duration)
    .option("--audit-retention <duration>", "how long the audit log is kept", duration)
    .option("--webhook <url>", "announce approvals there, and print a new signing secret")
    .option("--no-webhook", "announce them nowhere")
    .action(settings);
}
