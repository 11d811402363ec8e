import { existsSync } from "node:fs";
import { join } from "node:path";
import { type Command, Option } from "commander";
import type { Diagnosis, Finding } from "../../runners/daemon/doctor.ts";
import { defaultBase, defaultRunnerBase, runnerBases } from "./base.ts";
import { connect } from "./connect.ts";
import { printJson, visible, write } from "./print.ts";
import { duration } from "./values.ts";

interface DoctorFlags {
  base?: string;
  backend?: string;
  config?: string;
  json?: boolean;
  url?: string;
  idle?: number;
}

const section = (heading: string, details: string[]): string[] => [
  heading,
  ...details.flatMap((detail) => detail.split("\n")).map((line) => `  ${line}`),
];

function describe(finding: Finding): string[] {
  if (!finding.works) return section(`${finding.backend}: cannot be used`, [finding.problem]);
  const limits = Object.entries(finding.enforcement).map(([limit, by]) => `${limit} by ${by}`);
  return section(`${finding.backend}: works, with isolation ${finding.isolation}`, [
    `limits: ${limits.join(", ")}`,
    `features: ${finding.features.join(", ") || "none"}`,
    ...finding.shortfalls,
  ]);
}

function report({ backends, image, chosen }: Diagnosis): string {
  const lines = [
    ...backends.flatMap(describe),
    ...section(`image ${image.name}: ${image.problem ? "absent" : "ready"}`, image.problem ? [image.problem] : []),
    "",
    chosen ? `A runner with these settings uses ${chosen}.` : "A runner with these settings cannot start.",
  ];
  return lines.map((line) => `${visible(line)}\n`).join("");
}

async function doctor({ config, json, url, idle, ...flags }: DoctorFlags): Promise<void> {
  if (url !== undefined) {
    const { checkDeployment } = await import("./doctor/remote.ts");
    process.exit(await checkDeployment({ url, idle, json, base: flags.base }));
  }
  if (idle !== undefined) throw new Error("--idle needs --url");
  const { loadSettings } = await import("../../runners/daemon/settings.ts");
  const { diagnose } = await import("../../runners/daemon/doctor.ts");
  const settings = loadSettings(flags, process.env, config);
  const diagnosis = await diagnose(settings, runnerBases(settings.runner.base)[0]);
  await (json ? printJson(diagnosis) : write("stdout", report(diagnosis)));
  process.exit(diagnosis.chosen ? 0 : 1);
}

async function isHealthy(base: string): Promise<boolean> {
  const { isBeating } = await import("../../runners/daemon/heartbeat.ts");
  if (!existsSync(join(base, "credentials.json"))) return isBeating(base) === true;
  const asked = connect({ base }, "adminToken").tenants.get("default", { signal: AbortSignal.timeout(5000) });
  return (await asked.catch(() => undefined)) !== undefined && isBeating(join(base, "runner")) !== false;
}

async function health({ base = process.env.SANDPLANE__RUNNER__BASE }: DoctorFlags): Promise<void> {
  const answers = await Promise.all((base ? [base] : [defaultBase(), defaultRunnerBase()]).map(isHealthy));
  await write("stdout", answers.includes(true) ? "healthy\n" : "not running, or not connected\n");
  process.exit(answers.includes(true) ? 0 : 1);
}

export function registerDoctor(program: Command): void {
  program
    .command("doctor")
    .description("try each backend on this machine, or with --url a deployment, and say how to fix what fails")
    .addOption(new Option("--url <url>", "check the control plane at this address").conflicts(["backend", "config"]))
    .option("--idle <duration>", "with --url, how long to leave a hub to hibernate (default: 15s)", duration)
    .option("--base <dir>", "the runner's base folder, or with --url the folder that has the credentials")
    .option("--backend <backend>", "the backend that the runner is told to use")
    .option("--config <file>", "the runner's settings, in TOML")
    .option("--json", "print JSON")
    .action(doctor);
  program
    .command("health")
    .description("exit with 0 while the runner, or the `sandplane up`, on a base folder is connected and serving")
    .option("--base <dir>", "its base folder")
    .action(health);
}
