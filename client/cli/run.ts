import { buffer } from "node:stream/consumers";
import { type Command, Option } from "commander";
import { messageOf } from "../../protocol/errors.ts";
import { newId } from "../../protocol/ids.ts";
import type { CreateOptions, ExecHandle, SandboxHandle, StartOptions } from "../sdk/index.ts";
import { keepAlive, SAFETY_TTL_MS } from "../sdk/node/temporary.ts";
import { type ClientFlags, clientCommand, connect, findSandbox } from "./connect.ts";
import { cleanUp, isClosedPipe, OWN_FAILURE, reportError, signalCode } from "./exit.ts";
import {
  commandOf,
  type ExecFlags,
  execOptions,
  type SandboxFlags,
  sandboxOptions,
  withExecFlags,
  withSandboxFlags,
} from "./flags.ts";
import { foreground } from "./foreground.ts";
import { Interrupts } from "./interrupts.ts";
import { printItem, warn } from "./print.ts";
import { fillingOf } from "./sources.ts";
import { waitingFor } from "./status.ts";
import type { Workdir } from "./transfer/workdir.ts";

/** Returns whether the sandbox may go. */
async function copyBack(sandbox: SandboxHandle, workdir: Workdir): Promise<boolean> {
  const givenUp = new AbortController();
  // The signal that ended the command may still echo, so it takes a second one to give up.
  new Interrupts().second.then(() => givenUp.abort(new Error("interrupted")));
  const { signal } = givenUp;
  try {
    // What the command left running must not write during the copy.
    await sandbox.stop({ signal });
    await workdir.copyBack(sandbox.files, signal);
    return true;
  } catch (error) {
    warn(`could not copy the changes back: ${messageOf(error)}`);
    warn(`sandbox ${sandbox.id} is kept: get its files with "sandplane cp ${sandbox.id}: DIR", then remove it`);
    return false;
  }
}

/** Where an exec needs approval, so does its input, which is therefore read whole and sent with it. */
async function inputFor(sandbox: SandboxHandle, flags: ExecFlags): Promise<StartOptions> {
  const options = execOptions(flags);
  if (!flags.interactive || sandbox.info.tier !== "read_only") return options;
  return { ...options, openStdin: false, stdin: await buffer(process.stdin) };
}

async function run(
  argv: string[],
  flags: ClientFlags & SandboxFlags & ExecFlags & { workdir?: string },
): Promise<void> {
  const command = commandOf(argv, flags);
  const { seed, upload } = fillingOf(flags);
  const plane = connect(flags);
  const workdir =
    flags.workdir === undefined ? undefined : new (await import("./transfer/workdir.ts")).Workdir(flags.workdir);
  const request: CreateOptions = {
    ...sandboxOptions(flags),
    seed,
    ttlMs: SAFETY_TTL_MS,
    // Changes that were never copied back exist nowhere else.
    onTtl: workdir && "pause",
    idempotencyKey: newId("rq"),
  };
  const interrupts = new Interrupts();
  const preparing = new AbortController();
  const { signal } = preparing;
  interrupts.first.then(() => preparing.abort());
  let sandbox: SandboxHandle | undefined;
  let started = false;

  async function prepare(): Promise<SandboxHandle> {
    sandbox = await waitingFor("starting a sandbox", plane.sandboxes.create({ ...request, signal }));
    keepAlive(sandbox);
    await upload?.(sandbox, signal);
    await workdir?.copyIn(sandbox.files, signal);
    return sandbox;
  }

  async function work(): Promise<number> {
    const prepared = await prepare().catch((error) => {
      if (!signal.aborted) throw error;
    });
    if (!prepared || signal.aborted) return signalCode(await interrupts.first);
    const options = await inputFor(prepared, flags);
    started = true;
    return foreground(await prepared.start(command, options), interrupts, options.openStdin === true);
  }

  const code = await Promise.race([work().catch(reportError), interrupts.second.then(signalCode)]);
  if (sandbox && workdir && started && !(await copyBack(sandbox, workdir))) process.exit(OWN_FAILURE);
  await cleanUp(`delete sandbox ${sandbox?.id ?? "that was being created"}`, async (signal) => {
    // The same key leads to the sandbox of a create that was given up.
    if (preparing.signal.aborted) sandbox ??= await plane.sandboxes.create({ ...request, wait: false, signal });
    await sandbox?.delete({ signal });
  });
  // A read of stdin, or a write that nobody takes, may still be pending.
  process.exit(code);
}

interface OwnExecFlags {
  detach?: boolean;
  id?: string;
}

async function exec(target: string, argv: string[], flags: ClientFlags & ExecFlags & OwnExecFlags): Promise<void> {
  const command = commandOf(argv, flags);
  if (flags.detach && flags.interactive) throw new Error("--detach cannot forward stdin: leave out -i");
  if (flags.json && !flags.detach) throw new Error("--json needs --detach");
  const sandbox = await findSandbox(connect(flags), target);
  const options = await inputFor(sandbox, flags);
  const start = (): Promise<ExecHandle> => sandbox.start(command, { ...options, id: flags.id });
  if (flags.detach) {
    const { id } = await start();
    return printItem({ id, sandboxId: sandbox.id }, id, flags);
  }

  const interrupts = new Interrupts();
  let started: ExecHandle | undefined;
  let unwanted = false;

  async function work(): Promise<number> {
    started = await start();
    return foreground(started, interrupts, options.openStdin === true);
  }
  function failed(error: unknown): number {
    unwanted = isClosedPipe(error);
    const code = reportError(error);
    if (started && !unwanted) warn(`exec ${started.id} may still be running in sandbox ${sandbox.id}`);
    return code;
  }
  function abandoned(signal: string): number {
    unwanted = true;
    return signalCode(signal);
  }

  const code = await Promise.race([work().catch(failed), interrupts.second.then(abandoned)]);
  if (unwanted) await cleanUp(`kill exec ${started?.id}`, (signal) => started?.kill("SIGKILL", { signal }));
  process.exit(code);
}

export function registerRun(program: Command): void {
  withSandboxFlags(withExecFlags(clientCommand(program, "run", "run a command in a new sandbox, then delete it")))
    .addOption(
      new Option("--workdir <dir>", "copy this folder into /workspace, and the command's changes back").conflicts([
        "git",
        "tarball",
        "snapshot",
      ]),
    )
    .action(run);

  withExecFlags(clientCommand(program, "exec <sandbox>", "run a command in a sandbox, given by id or name"))
    .option("-d, --detach", "print the exec's id and leave it running")
    .option("--id <id>", "the exec's id; an id runs at most once, so repeating it shows the same exec")
    .option("--json", "with --detach, print JSON")
    .action(exec);
}
