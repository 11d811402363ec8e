import { readFileSync } from "node:fs";
import { Command } from "commander";
import { registerAdministration } from "./administration.ts";
import { registerAudit } from "./audit.ts";
import { registerCp } from "./cp.ts";
import { registerDashboard } from "./dashboard.ts";
import { registerDeploy } from "./deploy/command.ts";
import { registerDoctor } from "./doctor.ts";
import { OWN_FAILURE, reportError } from "./exit.ts";
import { registerFiles } from "./files.ts";
import { helpEnding } from "./help.ts";
import { registerImages } from "./images.ts";
import { registerLogs } from "./logs.ts";
import { registerMcp } from "./mcp.ts";
import { registerPolicy } from "./policy.ts";
import { registerPreviews } from "./previews.ts";
import { registerRun } from "./run.ts";
import { registerRunner } from "./runner.ts";
import { registerSandboxes } from "./sandboxes.ts";
import { registerShell } from "./shell.ts";
import { registerStates } from "./states.ts";
import { registerUp } from "./up.ts";
import { registerUsage } from "./usage.ts";

const { description, version } = JSON.parse(readFileSync(new URL("../../package.json", import.meta.url), "utf8"));

const program = new Command("sandplane")
  .description(description)
  .version(version)
  .enablePositionalOptions()
  .addHelpText("afterAll", helpEnding)
  // Commander's own 1 would look like the exit code of a command in a sandbox.
  .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : OWN_FAILURE));

registerUp(program);
registerDashboard(program);
registerRun(program);
registerSandboxes(program);
registerShell(program);
registerLogs(program);
registerCp(program);
registerFiles(program);
registerStates(program);
registerAdministration(program);
registerPolicy(program);
registerImages(program);
registerPreviews(program);
registerUsage(program);
registerAudit(program);
registerMcp(program);
registerRunner(program);
registerDeploy(program);
registerDoctor(program);

try {
  await program.parseAsync();
} catch (error) {
  process.exit(reportError(error));
}
