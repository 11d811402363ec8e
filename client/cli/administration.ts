import { setTimeout as sleep } from "node:timers/promises";
import type { Command } from "commander";
import type { Quota, Runner, Sandplane, Scope, Tenant, TenantQuota, Token } from "../sdk/index.ts";
import { admin, type ClientFlags, clientCommand, showing } from "./connect.ts";
import { type Columns, printItem, printList, showPairs, showTime, warn } from "./print.ts";
import { amount, duration, megabytes, type Pairs, pair } from "./values.ts";

function usageColumns<Item extends { used: Quota | null }>(total: (item: Item) => Quota): Columns<Item> {
  const share = (key: keyof Quota) => (item: Item) => `${item.used?.[key] ?? "?"}/${total(item)[key]}`;
  return { SANDBOXES: share("sandboxes"), CPUS: share("cpus"), MEMORY_MB: share("memoryMb") };
}

const TOKEN_COLUMNS: Columns<Token> = {
  ID: (token) => token.id,
  NAME: (token) => token.name,
  TENANT: (token) => token.tenantId,
  SCOPES: (token) => token.scopes.join(","),
  ONLY: (token) => token.sandboxId ?? token.profiles?.join(","),
  EXPIRES: (token) => showTime(token.expiresAt),
  REVOKED: (token) => showTime(token.revokedAt),
};

interface TenantFlags extends ClientFlags {
  tenant?: string;
}

interface TokenFlags extends TenantFlags {
  scopes?: Scope[];
  profiles?: string[];
  sandbox?: string;
  maxTier?: Token["maxTier"];
  expires?: number;
}

function registerTokens(tokens: Command): void {
  showing(tokens, "create <name>", "create a token and print it, this once")
    .option("--tenant <id>", "the tenant that it acts for (default: the caller's)")
    .option("--scopes <list>", "what it may do, such as read,exec", (list) => list.split(","))
    .option("--profiles <list>", "the only profiles whose sandboxes it can make or see", (list) => list.split(","))
    .option("--sandbox <id>", "the only sandbox that it works in")
    .option("--max-tier <tier>", "read_only, sandbox_edit (the default) or full_access")
    .option("--expires <duration>", "how long it lasts, such as 30d (default: for ever)", duration)
    .action(async (name: string, flags: TokenFlags) => {
      const { tenant, scopes, profiles, sandbox: sandboxId, maxTier, expires } = flags;
      const token = await admin(flags).tokens.create({
        name,
        tenantId: tenant,
        scopes,
        profiles,
        sandboxId,
        maxTier,
        expiresInMs: expires,
      });
      await printItem(token, token.token, flags);
    });
  showing(tokens, "ls", "list tokens")
    .option("--tenant <id>", "this tenant's")
    .action(async (flags: TenantFlags) => {
      await printList(await admin(flags).tokens.list({ tenantId: flags.tenant }).all(), TOKEN_COLUMNS, flags);
    });
  clientCommand(tokens, "revoke <id>", "revoke a token")
    .alias("rm")
    .action((id: string, flags: ClientFlags) => admin(flags).tokens.revoke(id));
}

const TENANT_COLUMNS: Columns<Tenant> = {
  ID: (tenant) => tenant.id,
  NAME: (tenant) => tenant.name,
  ...usageColumns<Tenant>((tenant) => tenant.quota),
  BUDGETS: ({ quota: { sandboxes: _sandboxes, cpus: _cpus, memoryMb: _memoryMb, ...budgets } }) =>
    showPairs(
      Object.fromEntries(Object.entries(budgets).flatMap(([key, max]) => (max === null ? [] : [[key, `${max}`]]))),
    ),
};

/** Not null, which commander would turn into an empty string. */
type Budget = number | "none";

const orNone =
  (parse: (text: string) => number) =>
  (text: string): Budget =>
    text === "none" ? text : parse(text);
const limitOf = (budget: Budget | undefined): number | null | undefined => (budget === "none" ? null : budget);

interface QuotaFlags extends ClientFlags {
  sandboxes?: number;
  cpus?: number;
  memory?: number;
  execs?: Budget;
  cpuSecondsPerDay?: Budget;
  snapshots?: Budget;
  requestsPerSecond?: Budget;
}

function withQuotaFlags(command: Command): Command {
  return command
    .option("--sandboxes <number>", "quota of live sandboxes", amount)
    .option("--cpus <number>", "quota of cpus", amount)
    .option("--memory <size>", "quota of memory, such as 16g", megabytes)
    .option("--execs <number>", "quota of execs running at once, or none", orNone(amount))
    .option("--cpu-seconds-per-day <number>", "quota of measured cpu time, or none", orNone(amount))
    .option("--snapshots <size>", "quota of snapshot storage, such as 50g, or none", orNone(megabytes))
    .option("--requests-per-second <number>", "quota of API requests, or none", orNone(amount));
}

function quotaOf(flags: QuotaFlags): Partial<TenantQuota> {
  return {
    sandboxes: flags.sandboxes,
    cpus: flags.cpus,
    memoryMb: flags.memory,
    execs: limitOf(flags.execs),
    cpuSecondsPerDay: limitOf(flags.cpuSecondsPerDay),
    snapshotMb: limitOf(flags.snapshots),
    requestsPerSecond: limitOf(flags.requestsPerSecond),
  };
}

function registerTenants(tenants: Command): void {
  withQuotaFlags(showing(tenants, "create <name>", "create a tenant and print its id")).action(
    async (name: string, flags: QuotaFlags) => {
      const tenant = await admin(flags).tenants.create({ name, quota: quotaOf(flags) });
      await printItem(tenant, tenant.id, flags);
    },
  );
  showing(tenants, "ls", "list tenants, with their use of their quotas").action(async (flags: ClientFlags) => {
    await printList(await admin(flags).tenants.list().all(), TENANT_COLUMNS, flags);
  });
  withQuotaFlags(showing(tenants, "update <id>", "change a tenant's quota")).action(
    async (id: string, flags: QuotaFlags) => {
      const tenant = await admin(flags).tenants.update(id, { quota: quotaOf(flags) });
      await printItem(tenant, tenant.id, flags);
    },
  );
}

const RUNNER_COLUMNS: Columns<Runner> = {
  ID: (runner) => runner.id,
  NAME: (runner) => runner.name,
  STATE: (runner) => (runner.draining ? `${runner.state},draining` : runner.state),
  TENANT: (runner) => runner.tenantId ?? "shared",
  ISOLATION: (runner) => runner.isolation,
  ARCH: (runner) => runner.offers?.architecture,
  ...usageColumns<Runner>((runner) => runner.capacity),
  LABELS: (runner) => showPairs(runner.labels),
};

const DRAIN_POLL_MS = 1000;

async function drain(plane: Sandplane, id: string, wait: boolean): Promise<Runner> {
  let told: number | undefined;
  for (let runner = await plane.runners.drain(id); ; runner = await plane.runners.get(id)) {
    if (!runner.draining) throw new Error(`runner ${id} was undrained meanwhile`);
    const left = runner.used?.sandboxes ?? 0;
    if (!wait || left === 0) return runner;
    if (left !== told) warn(`sandboxes left, stopped ones included: ${left}`);
    told = left;
    await sleep(DRAIN_POLL_MS);
  }
}

function registerUpkeep(runners: Command): void {
  showing(runners, "drain <id>", "place no new sandboxes on a runner, and print how many it has left")
    .option("--wait", "until it has none")
    .action(async (id: string, flags: ClientFlags & { wait?: boolean }) => {
      const runner = await drain(admin(flags), id, flags.wait ?? false);
      await printItem(runner, `${runner.used?.sandboxes}`, flags);
    });
  clientCommand(runners, "undrain <id>", "place sandboxes on a runner again").action(
    async (id: string, flags: ClientFlags) => void (await admin(flags).runners.undrain(id)),
  );
  clientCommand(runners, "rotate <id>", "have an online runner replace its credential").action(
    async (id: string, flags: ClientFlags) => void (await admin(flags).runners.rotate(id)),
  );
  showing(runners, "revoke <id>", "cut a runner off, keep its sandboxes, and print a new join token").action(
    async (id: string, flags: ClientFlags) => {
      const runner = await admin(flags).runners.revoke(id);
      await printItem(runner, runner.token, flags);
      if (!flags.json) warn("to bring it back, restart it on the same base folder with that as SANDPLANE_TOKEN");
    },
  );
}

function registerRunners(runners: Command): void {
  showing(runners, "create <name>", "register a runner and print its one-use join token")
    .option("--label <key=value>", "label the runner (repeatable)", pair)
    .option("--tenant <id>", "keep the runner for this tenant")
    .action(async (name: string, flags: TenantFlags & { label?: Pairs }) => {
      const plane = admin(flags);
      const runner = await plane.runners.create({ name, labels: flags.label, tenantId: flags.tenant });
      await printItem(runner, runner.token, flags);
      if (!flags.json)
        warn(`on the host, with that as SANDPLANE_TOKEN: sandplane runner --url ${plane.url} --base DIR`);
    });
  showing(runners, "ls", "list runners, with their use of their capacity").action(async (flags: ClientFlags) => {
    await printList(await admin(flags).runners.list().all(), RUNNER_COLUMNS, flags);
  });
  registerUpkeep(runners);
  clientCommand(runners, "rm <id>", "remove a runner; its sandboxes fail, and their files stay on the host").action(
    (id: string, flags: ClientFlags) => admin(flags).runners.delete(id),
  );
}

export function registerAdministration(program: Command): void {
  registerTokens(program.command("tokens").description("create, list and revoke API tokens"));
  registerTenants(program.command("tenants").description("create and list tenants, and set their quotas"));
  registerRunners(program.command("runners").description("register, list, drain and remove runners"));
}
