import { readFileSync } from "node:fs";
import { Command } from "commander";
import { registerFor } from "./commands.ts";
import { OWN_FAILURE, reportError } from "./exit.ts";
import { helpEnding } from "./help.ts";

const { description, version } = JSON.parse(readFileSync(new URL("../../package.json", import.meta.url), "utf8"));

const program = new Command("sandplane")
  .description(description)
  .version(version)
  .enablePositionalOptions()
  .addHelpText("afterAll", helpEnding)
  // Commander's own 1 would look like the exit code of a command in a sandbox.
  .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : OWN_FAILURE));

await registerFor(program, process.argv[2]);

try {
  await program.parseAsync();
} catch (error) {
  process.exit(reportError(error));
}
