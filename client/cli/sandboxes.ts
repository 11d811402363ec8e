import type { Command } from "commander";
import type { ExecSummary, Sandbox, SandboxState } from "../sdk/index.ts";
import { type ClientFlags, clientCommand, connect, findSandbox } from "./connect.ts";
import { reportError } from "./exit.ts";
import { type SandboxFlags, sandboxOptions, withEnvFlag, withSandboxFlags } from "./flags.ts";
import { type Columns, printItem, printList, showPairs, showTime } from "./print.ts";
import { duration, type Pairs, repeated } from "./values.ts";

const SANDBOX_COLUMNS: Columns<Sandbox> = {
  ID: (sandbox) => sandbox.id,
  NAME: (sandbox) => sandbox.name,
  STATE: (sandbox) => sandbox.state,
  CPUS: (sandbox) => sandbox.limits.cpus,
  MEMORY: (sandbox) => `${sandbox.limits.memoryMb}m`,
  CREATED: (sandbox) => showTime(sandbox.createdAt),
  LABELS: (sandbox) => showPairs(sandbox.labels),
};

const EXEC_COLUMNS: Columns<ExecSummary> = {
  ID: (exec) => exec.id,
  STARTED: (exec) => showTime(exec.startedAt),
  END: ({ end }) => {
    if (end?.reason === "exited") return `exited ${end.exitCode}`;
    return end?.reason === "signaled" ? end.signal : (end?.reason ?? "running");
  },
  TOOK: ({ durationMs }) => (durationMs === null ? null : `${Math.round(durationMs)}ms`),
  COMMAND: (exec) => exec.command.replace(/^(.{59}).{2,}$/su, "$1…"),
};

interface CreateFlags extends ClientFlags, SandboxFlags {
  name?: string;
  env?: Pairs;
  ttl?: number;
  idle?: number;
}

async function create(flags: CreateFlags): Promise<void> {
  const { name, env, ttl, idle } = flags;
  const sandbox = await connect(flags).sandboxes.create({
    ...sandboxOptions(flags),
    name,
    env,
    ttlMs: ttl,
    idleMs: idle,
  });
  await printItem(sandbox, sandbox.id, flags);
}

interface ListFlags extends ClientFlags {
  state?: SandboxState;
  name?: string;
  label?: string[];
}

async function ls(target: string | undefined, flags: ListFlags): Promise<void> {
  const { state, name, label } = flags;
  const plane = connect(flags);
  if (target === undefined) {
    const sandboxes = plane.sandboxes.list({ state, name, label }).map((sandbox) => sandbox.info);
    return printList(await sandboxes.all(), SANDBOX_COLUMNS, flags);
  }
  if (state ?? name ?? label) throw new Error("--state, --name and --label filter sandboxes, not a sandbox's execs");
  const sandbox = await findSandbox(plane, target);
  await printList(await sandbox.execs.list().all(), EXEC_COLUMNS, flags);
}

async function rm(targets: string[], flags: ClientFlags): Promise<void> {
  const plane = connect(flags);
  for (const target of targets) {
    try {
      await (await findSandbox(plane, target)).delete();
    } catch (error) {
      process.exitCode = reportError(error);
    }
  }
}

export function registerSandboxes(program: Command): void {
  withEnvFlag(withSandboxFlags(clientCommand(program, "create", "create a sandbox and print its id")))
    .option("--name <name>", "a name to use instead of the id; creating it again gives the same sandbox")
    .option("--ttl <duration>", "delete the sandbox and its files after this long, such as 2h", duration)
    .option("--idle <duration>", "stop the sandbox after this long unused; 0 is never", duration)
    .option("--json", "print the whole sandbox")
    .action(create);

  clientCommand(program, "ls [sandbox]", "list sandboxes, or one sandbox's execs")
    .option("--state <state>", "only this state; deleted sandboxes are otherwise left out")
    .option("--name <name>", "only this name")
    .option("--label <key[=value]>", "only with this label (repeatable)", repeated)
    .option("--json", "print JSON")
    .action(ls);

  clientCommand(program, "rm <sandboxes...>", "delete sandboxes and their files").action(rm);
}
