import { type Command, Option } from "commander";
import { newId } from "../../protocol/ids.ts";
import type { ExecHandle, SandboxHandle } from "../sdk/index.ts";
import { keepAlive, SAFETY_TTL_MS } from "../sdk/node/temporary.ts";
import { type ClientFlags, clientCommand, connect, findSandbox } from "./connect.ts";
import { cleanUp, reportEnd, reportError, signalCode } from "./exit.ts";
import { type EnvFlags, envOf, type SandboxFlags, sandboxOptions, withEnvFlag, withSandboxFlags } from "./flags.ts";
import { Interrupts } from "./interrupts.ts";
import { warn } from "./print.ts";
import { askForRedraw, converse } from "./shell-session.ts";
import { fillingOf } from "./sources.ts";
import { waitingFor } from "./status.ts";
import { controlKey, type Key, terminalSize } from "./terminal.ts";

/** Tells shells from a sandbox's other execs. */
const SHELL_PREFIX = "shell-";
/** On a temporary sandbox: the shell whose end deletes it, whichever client sees that. */
const OWNER_LABEL = "sandplane/shell";
const LOGIN_SHELL = 'exec "$SHELL" -l';

interface ShellFlags extends ClientFlags, SandboxFlags, EnvFlags {
  command?: string;
  cwd?: string;
  attach?: string | true;
  detachKey: Key;
}

async function newestShell(sandbox: SandboxHandle): Promise<string> {
  for await (const { id, end } of sandbox.execs.list()) if (!end && id.startsWith(SHELL_PREFIX)) return id;
  throw new Error(`no shell is running in sandbox ${sandbox.id}: leave out --attach to start one`);
}

/** Earlier output is not shown again: a terminal would answer the queries in it, and so type into the program. */
async function rejoin(exec: ExecHandle): Promise<{ stdout: number; stderr: number }> {
  await exec.resize(terminalSize());
  const { stdoutBytes, stderrBytes } = await exec.get();
  return { stdout: stdoutBytes, stderr: stderrBytes };
}

function checkUsage(target: string | undefined, flags: ShellFlags, given: string | undefined): void {
  if (flags.attach && !target) throw new Error("--attach needs a sandbox: sandplane shell SANDBOX --attach");
  if (target && given) throw new Error(`${given} is for a temporary sandbox: leave out ${target}, or the option`);
  if (!process.stdin.isTTY || !process.stdout.isTTY) throw new Error('shell needs a terminal: use "exec -i" in a pipe');
}

async function shell(target: string | undefined, flags: ShellFlags): Promise<void> {
  const { seed, upload } = fillingOf(flags);
  const plane = connect(flags);
  const interrupts = new Interrupts();
  let id = SHELL_PREFIX + newId("ex");
  let sandbox: SandboxHandle | undefined;
  let started = false;
  let keep = false;
  const isTemporary = (): boolean => sandbox?.info.labels[OWNER_LABEL] === id;

  async function work(): Promise<number> {
    const labels = { ...flags.label, [OWNER_LABEL]: id };
    const request = { ...sandboxOptions(flags), seed, labels, ttlMs: SAFETY_TTL_MS };
    sandbox = await (target
      ? findSandbox(plane, target)
      : waitingFor("starting a sandbox", plane.sandboxes.create(request)));
    if (flags.attach) id = flags.attach === true ? await newestShell(sandbox) : flags.attach;
    started = flags.attach !== undefined;
    if (isTemporary()) keepAlive(sandbox);
    const interrupted = new AbortController();
    void interrupts.first.then(() => interrupted.abort(new Error("interrupted")));
    await upload?.(sandbox, interrupted.signal);
    const options = { id, pty: terminalSize(), env: envOf(flags), cwd: flags.cwd };
    const exec = started ? sandbox.execs.handle(id) : await sandbox.start(flags.command ?? LOGIN_SHELL, options);
    started = true;
    const attachment = exec.attach({ skipDropped: true, ...(flags.attach && { from: await rejoin(exec) }) });
    if (flags.attach) askForRedraw(attachment).catch(() => {});
    const outcome = await converse(attachment, flags.detachKey, interrupts.first);
    if (typeof outcome === "object") return reportEnd(outcome);
    keep = outcome === "detached" || !isTemporary();
    return outcome === "detached" ? 0 : signalCode(outcome);
  }

  function failed(error: unknown): number {
    // The shell may hold work, and the connection may come back.
    keep = started;
    return reportError(error);
  }

  const code = await Promise.race([work().catch(failed), interrupts.second.then(signalCode)]);
  if (keep) {
    if (code === 0) process.stderr.write("\n");
    warn(`to go back, run: sandplane shell ${sandbox?.id} --attach ${id}`);
    if (isTemporary()) warn(`without a client, the sandbox is deleted within ${SAFETY_TTL_MS / 3_600_000} hours`);
  } else if (isTemporary()) {
    await cleanUp(`delete sandbox ${sandbox?.id}`, (signal) => sandbox?.delete({ signal }));
  }
  process.exit(code);
}

export function registerShell(program: Command): void {
  const command = clientCommand(program, "shell [sandbox]", "open a terminal in a sandbox, or in a temporary one");
  const common = command.options.length;
  const forTemporary = withSandboxFlags(command).options.slice(common);
  withEnvFlag(command)
    .option("-c, --command <text>", "run this instead of a login shell")
    .option("--cwd <path>", "working folder; a relative path is under /workspace")
    .addOption(
      new Option("-a, --attach [exec]", "go back to a running shell; the newest by default").conflicts([
        "command",
        "cwd",
        "env",
        "envFile",
      ]),
    )
    .addOption(
      new Option("--detach-key <key>", "leaves the shell running; or none")
        .argParser(controlKey)
        .default(controlKey("ctrl-]"), "ctrl-]"),
    )
    .action((target: string | undefined, flags: ShellFlags) => {
      const given = forTemporary.find((option) => command.getOptionValueSource(option.attributeName()) === "cli");
      checkUsage(target, flags, given?.long);
      return shell(target, flags);
    });
}
