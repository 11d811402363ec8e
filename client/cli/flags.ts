import type { Command } from "commander";
import type { Artifact, CreateOptions, Command as ExecCommand, ForkOptions, StartOptions } from "../sdk/index.ts";
import { envFile } from "./env-file.ts";
import { artifact, type SeedFlags, withSeedFlags } from "./sources.ts";
import { amount, duration, megabytes, mount, network, type Pairs, pair, repeated, variable } from "./values.ts";

export interface SandboxFlags extends SeedFlags {
  profile?: string;
  image?: string;
  isolation?: CreateOptions["isolation"];
  arch?: CreateOptions["architecture"];
  minEnforcement?: CreateOptions["minEnforcement"];
  writableRoot?: boolean;
  tier?: CreateOptions["tier"];
  secret?: string[];
  mount?: CreateOptions["mounts"];
  network?: CreateOptions["network"];
  label?: Pairs;
  runnerLabel?: Pairs;
  cpus?: number;
  memory?: number;
  pids?: number;
  disk?: number;
  artifact?: Artifact[];
  snapshot?: string;
}

/** What a fork may have differently from its source. */
export function withLimitFlags(command: Command): Command {
  return command
    .option("--label <key=value>", "label the sandbox (repeatable)", pair)
    .option("--cpus <number>", "cpu limit, such as 0.5", amount)
    .option("--memory <size>", "memory limit, such as 512m or 2g", megabytes)
    .option("--pids <number>", "limit on processes and threads", amount)
    .option("--disk <size>", "limit on all that it writes, such as 10g", megabytes);
}

export function withSandboxFlags(command: Command): Command {
  command
    .option("--profile <name>", "named defaults for the sandbox")
    .option("--image <reference>", "the root filesystem, such as python:3.13")
    .option("--writable-root", "give the root filesystem a private writable layer")
    .option("--mount <path:target[:rw]>", "mount a folder or file of the runner's host (repeatable)", mount)
    .option("--isolation <list>", "what is acceptable, such as gvisor,docker. host isolates nothing", (list) =>
      list.split(","),
    )
    .option("--arch <name>", "use only an amd64 or only an arm64 runner")
    .option("--min-enforcement <how>", "kernel refuses a runner whose limits are kept by a watchdog")
    .option("--network <rule>", "off, on, or the hosts to allow, such as example.com,*.example.org:22", network)
    .option("--tier <tier>", "read_only makes each exec and write need approval")
    .option("--secret <name>", "give it this stored secret (repeatable)", repeated)
    .option("--runner-label <key=value>", "use only a runner with this label (repeatable)", pair);
  return withSeedFlags(withLimitFlags(command))
    .option("--snapshot <id>", "start with this snapshot's files")
    .option("--artifact <fields>", "url=URL,sha256=HEX,size=BYTES[,name=NAME], in /artifacts (repeatable)", artifact);
}

export function limitsOf({ cpus, memory, pids, disk }: SandboxFlags): CreateOptions["limits"] {
  return { cpus, memoryMb: memory, pids, diskMb: disk };
}

/** All but the seed, which is `fillingOf`'s. */
export function sandboxOptions(flags: SandboxFlags): CreateOptions {
  const { profile, image, network, label: labels, runnerLabel: runnerLabels, artifact: artifacts, snapshot } = flags;
  const { isolation, arch: architecture, minEnforcement, mount: mounts, tier, secret: secrets } = flags;
  return {
    ...{ profile, image, network, labels, runnerLabels, limits: limitsOf(flags), artifacts, snapshot },
    ...{
      isolation,
      architecture,
      minEnforcement,
      mounts,
      tier,
      secrets,
      readOnlyRoot: flags.writableRoot ? false : undefined,
    },
  };
}

export interface EnvFlags {
  env?: Pairs;
  envFile?: Pairs;
}

export function withEnvFlag(command: Command): Command {
  return command
    .option("-e, --env <name[=value]>", "set a variable, or pass on one of ours (repeatable)", variable)
    .option("--env-file <file>", "set the variables of this file's NAME=VALUE lines (repeatable)", envFile);
}

export function envOf(flags: EnvFlags): Pairs | undefined {
  return flags.envFile ? { ...flags.envFile, ...flags.env } : flags.env;
}

/** The flags of a sandbox that outlives the command that makes it. */
export interface LifeFlags extends EnvFlags {
  name?: string;
  ttl?: number;
  onTtl?: CreateOptions["onTtl"];
  idle?: number;
}

export function withLifeFlags(command: Command): Command {
  return withEnvFlag(command)
    .option("--name <name>", "a name to use instead of the id; creating it again gives the same sandbox")
    .option("--ttl <duration>", "do what --on-ttl says after this long, such as 2h", duration)
    .option("--on-ttl <action>", "delete (the default), with its files, or pause")
    .option("--idle <duration>", "stop the sandbox after this long unused; 0 is never", duration)
    .option("--json", "print the whole sandbox");
}

export function lifeOptions(flags: LifeFlags): ForkOptions {
  const { name, ttl, onTtl, idle } = flags;
  return { name, env: envOf(flags), ttlMs: ttl, onTtl, idleMs: idle };
}

export interface ExecFlags extends EnvFlags {
  command?: string;
  tool?: string;
  param?: Pairs;
  cwd?: string;
  user?: StartOptions["user"];
  timeout?: number;
  interactive?: boolean;
}

export function withExecFlags(command: Command): Command {
  return withEnvFlag(command)
    .argument("[argv...]", "the program and its arguments, after --")
    .option("-c, --command <text>", "run this with the shell, instead of argv")
    .option("--tool <name>", "run one of the profile's tools, instead of argv")
    .option("--param <name=value>", "a parameter of the tool (repeatable)", pair)
    .option("--cwd <path>", "working folder; a relative path is under /workspace")
    .option("-u, --user <name>", "user (the default), or root where the profile allows it")
    .option("--timeout <duration>", "end the command after this long, such as 30s (default: never)", duration)
    .option("-i, --interactive", "forward stdin");
}

export function execOptions(flags: ExecFlags): StartOptions {
  const { cwd, user, timeout, interactive } = flags;
  return { env: envOf(flags), cwd, user, timeoutMs: timeout || undefined, openStdin: interactive };
}

export function commandOf(argv: string[], { command, tool, param }: ExecFlags): ExecCommand {
  // In `run grep -i x` the -i would silently become ours.
  const tail = process.argv.slice(process.argv.length - argv.length);
  if (argv.some((word, at) => word !== tail[at])) throw new Error("put -- between our options and the program");
  if ([command, tool, argv[0]].filter((each) => each !== undefined).length !== 1 || (param && !tool))
    throw new Error("give either -- PROGRAM ARGS... or -c COMMAND, or else --tool NAME");
  return tool === undefined ? (command ?? argv) : { tool, params: param };
}
