import type { Command } from "commander";
import { EXAMPLES } from "./examples.ts";

const EXIT_CODES = `
Exit codes:
  0      success
  1      doctor or health found a fault
  125    Sandplane failed, or the usage was wrong
  run, exec, shell and logs --follow exit as their command does, or with:
  124    it timed out
  127    it could not start
  128+N  signal N ended it`;

function wordsOf(command: Command): string[] {
  return command.parent ? [...wordsOf(command.parent), command.name()] : [];
}

/** A group of commands shows the first example of each. */
function examplesOf(command: Command): string[] {
  return EXAMPLES[wordsOf(command).join(" ")] ?? command.commands.flatMap((each) => examplesOf(each).slice(0, 1));
}

/** What follows the options in a command's help. */
export function helpEnding({ command }: { command: Command }): string {
  const lines = examplesOf(command).map((line) => `\n  ${line}`);
  return `${lines.length > 0 ? `\nExamples:${lines.join("")}` : ""}${command.parent ? "" : `\n${EXIT_CODES}`}`;
}
