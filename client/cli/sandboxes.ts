import type { Command } from "commander";
import type { ExecSummary, Sandbox, SandboxState } from "../sdk/index.ts";
import { type ClientFlags, clientCommand, connect, findSandbox } from "./connect.ts";
import { cleanUp, eachOf, reportError, signalCode } from "./exit.ts";
import {
  type LifeFlags,
  lifeOptions,
  type SandboxFlags,
  sandboxOptions,
  withLifeFlags,
  withSandboxFlags,
} from "./flags.ts";
import { type Columns, printItem, printList, showPairs, showTime } from "./print.ts";
import { shutdownSignal } from "./shutdown.ts";
import { fillingOf, type SeedFlags, withSeedFlags } from "./sources.ts";
import { waitingFor } from "./status.ts";
import { repeated } from "./values.ts";

const SANDBOX_COLUMNS: Columns<Sandbox> = {
  ID: (sandbox) => sandbox.id,
  NAME: (sandbox) => sandbox.name,
  STATE: (sandbox) => sandbox.state,
  ISOLATION: (sandbox) => sandbox.isolation,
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

async function create(flags: ClientFlags & SandboxFlags & LifeFlags): Promise<void> {
  const { seed, upload } = fillingOf(flags);
  const plane = connect(flags);
  // Like a seed, an upload fills only a new sandbox.
  const isNew = upload && (flags.name === undefined || !(await plane.sandboxes.list({ name: flags.name }).first()));
  const request = { ...sandboxOptions(flags), ...lifeOptions(flags), seed };
  const sandbox = await waitingFor("starting a sandbox", plane.sandboxes.create(request));
  if (isNew) {
    const signal = shutdownSignal();
    await upload(sandbox, signal).catch(async (error) => {
      await cleanUp(`delete sandbox ${sandbox.id}`, (signal) => sandbox.delete({ signal }));
      process.exit(signal.aborted ? signalCode(signal.reason) : reportError(error));
    });
  }
  await printItem(sandbox, sandbox.id, flags);
}

async function seed(target: string, flags: ClientFlags & SeedFlags & { path?: string }): Promise<void> {
  const { seed, upload } = fillingOf(flags, flags.path);
  if (!seed && !upload) throw new Error("give either --git or --tarball");
  const sandbox = await findSandbox(connect(flags), target);
  await (seed ? waitingFor("filling the sandbox", sandbox.seed(seed)) : upload?.(sandbox));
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
  await eachOf(targets, async (target) => waitingFor("deleting", (await findSandbox(plane, target)).delete()));
}

export function registerSandboxes(program: Command): void {
  withSandboxFlags(withLifeFlags(clientCommand(program, "create", "create a sandbox and print its id"))).action(create);

  withSeedFlags(clientCommand(program, "seed <sandbox>", "fill a sandbox's folder from git or a tarball"))
    .option("--path <path>", "the folder to fill (default: /workspace)")
    .action(seed);

  clientCommand(program, "ls [sandbox]", "list sandboxes, or one sandbox's execs")
    .option("--state <state>", "only this state; deleted sandboxes are otherwise left out")
    .option("--name <name>", "only this name")
    .option("--label <key[=value]>", "only with this label (repeatable)", repeated)
    .option("--json", "print JSON")
    .action(ls);

  clientCommand(program, "rm <sandboxes...>", "delete sandboxes and their files").action(rm);
}
