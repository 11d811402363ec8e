import type { Command } from "commander";
import { messageOf } from "../../protocol/errors.ts";
import type { ExecHandle, SandboxHandle } from "../sdk/index.ts";
import { type ClientFlags, clientCommand, connect, findSandbox } from "./connect.ts";
import { isClosedPipe, reportError, signalCode } from "./exit.ts";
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

/** If the CLI is killed its sandbox goes after this long. While the CLI lives it keeps putting that off. */
const SAFETY_TTL_MS = 6 * 3_600_000;
const RENEW_MS = 5 * 60_000;
const CLEAN_UP_MS = 15_000;

async function cleanUp(what: string, work: (signal: AbortSignal) => Promise<void> | undefined): Promise<void> {
  await work(AbortSignal.timeout(CLEAN_UP_MS))?.catch((error) => warn(`could not ${what}: ${messageOf(error)}`));
}

async function run(argv: string[], flags: ClientFlags & SandboxFlags & ExecFlags): Promise<void> {
  const command = commandOf(argv, flags);
  const plane = connect(flags);
  const interrupts = new Interrupts();
  let sandbox: SandboxHandle | undefined;

  async function work(): Promise<number> {
    sandbox = await plane.sandboxes.create({ ...sandboxOptions(flags), ttlMs: SAFETY_TTL_MS });
    if (interrupts.received) return signalCode(interrupts.received);
    // Dozens of renewals in a row must fail before it matters.
    setInterval(() => sandbox?.update({ ttlMs: SAFETY_TTL_MS }).catch(() => {}), RENEW_MS);
    return foreground(await sandbox.start(command, execOptions(flags)), interrupts, flags.interactive === true);
  }

  const code = await Promise.race([work().catch(reportError), interrupts.second.then(signalCode)]);
  await cleanUp(`delete sandbox ${sandbox?.id}`, (signal) => sandbox?.delete({ signal }));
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
  const start = (): Promise<ExecHandle> => sandbox.start(command, { ...execOptions(flags), id: flags.id });
  if (flags.detach) {
    const { id } = await start();
    return printItem({ id, sandboxId: sandbox.id }, id, flags);
  }

  const interrupts = new Interrupts();
  let started: ExecHandle | undefined;
  let unwanted = false;

  async function work(): Promise<number> {
    started = await start();
    return foreground(started, interrupts, flags.interactive === true);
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
    .addHelpText("after", "\nExamples:\n  sandplane run -- uname -a\n  sandplane run -i -c 'sort | head' <words.txt")
    .action(run);

  withExecFlags(clientCommand(program, "exec <sandbox>", "run a command in a sandbox, given by id or name"))
    .option("-d, --detach", "print the exec's id and leave it running")
    .option("--id <id>", "the exec's id; an id runs at most once, so repeating it shows the same exec")
    .option("--json", "with --detach, print JSON")
    .addHelpText("after", "\nExamples:\n  sandplane exec dev -- make -j2\n  sandplane exec dev -d -c './server'")
    .action(exec);
}
