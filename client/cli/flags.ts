import type { Command } from "commander";
import type { CreateOptions, Command as ExecCommand, StartOptions } from "../sdk/index.ts";
import { amount, duration, megabytes, type Pairs, pair, variable } from "./values.ts";

export interface SandboxFlags {
  profile?: string;
  image?: string;
  network?: CreateOptions["network"];
  label?: Pairs;
  runnerLabel?: Pairs;
  cpus?: number;
  memory?: number;
  pids?: number;
}

export function withSandboxFlags(command: Command): Command {
  return command
    .option("--profile <name>", "named defaults for the sandbox")
    .option("--image <name>", "the root filesystem")
    .option("--network <mode>", "off or on")
    .option("--label <key=value>", "label the sandbox (repeatable)", pair)
    .option("--runner-label <key=value>", "use only a runner with this label (repeatable)", pair)
    .option("--cpus <number>", "cpu limit, such as 0.5", amount)
    .option("--memory <size>", "memory limit, such as 512m or 2g", megabytes)
    .option("--pids <number>", "limit on processes and threads", amount);
}

export function sandboxOptions(flags: SandboxFlags): CreateOptions {
  const { profile, image, network, label, runnerLabel, cpus, memory, pids } = flags;
  const limits = { cpus, memoryMb: memory, pids };
  return { profile, image, network, labels: label, runnerLabels: runnerLabel, limits };
}

export function withEnvFlag(command: Command): Command {
  return command.option("-e, --env <name[=value]>", "set a variable, or pass on one of ours (repeatable)", variable);
}

export interface ExecFlags {
  command?: string;
  env?: Pairs;
  cwd?: string;
  timeout?: number;
  interactive?: boolean;
}

export function withExecFlags(command: Command): Command {
  return withEnvFlag(command)
    .argument("[argv...]", "the program and its arguments, after --")
    .option("-c, --command <text>", "run this with the shell, instead of argv")
    .option("--cwd <path>", "working folder; a relative path is under /workspace")
    .option("--timeout <duration>", "end the command after this long, such as 30s (default: never)", duration)
    .option("-i, --interactive", "forward stdin");
}

export function execOptions({ env, cwd, timeout, interactive }: ExecFlags): StartOptions {
  return { env, cwd, timeoutMs: timeout || undefined, openStdin: interactive };
}

export function commandOf(argv: string[], { command }: ExecFlags): ExecCommand {
  // In `run grep -i x` the -i would silently become ours.
  const tail = process.argv.slice(process.argv.length - argv.length);
  if (argv.some((word, at) => word !== tail[at])) throw new Error("put -- between our options and the program");
  if ((command === undefined) === (argv.length === 0)) throw new Error("give either -- PROGRAM ARGS... or -c COMMAND");
  return command ?? argv;
}
