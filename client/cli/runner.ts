import { readFileSync } from "node:fs";
import type { Command } from "commander";
import { defaultRunnerBase } from "./base.ts";
import { shutdownSignal } from "./shutdown.ts";

type RunnerFlags = Partial<Record<"url" | "token" | "tokenFile" | "base" | "backend" | "config", string>>;

async function runRunner({ token, config, ...flags }: RunnerFlags): Promise<void> {
  const signal = shutdownSignal();
  const { loadSettings } = await import("../../runners/daemon/settings.ts");
  const { runDaemon } = await import("../../runners/daemon/daemon.ts");
  const settings = loadSettings(flags, process.env, config);
  const { tokenFile, url = process.env.SANDPLANE_URL, base = defaultRunnerBase() } = settings.runner;
  const joinToken = (token ?? (tokenFile ? readFileSync(tokenFile, "utf8") : process.env.SANDPLANE_TOKEN))?.trim();
  await runDaemon({
    settings: { ...settings, runner: { ...settings.runner, url } },
    base,
    ownPaths: [config],
    joinToken,
    signal,
    stopSandboxes: false,
  });
  process.exit(0);
}

export function registerRunner(program: Command): void {
  program
    .command("runner")
    .description("run sandboxes on this machine for a control plane")
    .option("--url <url>", "the control plane")
    .option("--token <token>", "the one-use join token; SANDPLANE_TOKEN keeps it out of the process list")
    .option("--token-file <file>", "a file that holds the join token")
    .option("--base <dir>", "where the runner's identity and sandboxes are kept")
    .option(
      "--backend <backend>",
      "how to isolate: bubblewrap, docker, podman, nsjail, e2b or host. By default the first of the first four that works",
    )
    .option("--config <file>", "settings, in TOML")
    .action(runRunner);
}
