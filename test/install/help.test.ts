import { execFileSync } from "node:child_process";
import { Command } from "commander";
import { expect, it, vi } from "vitest";
import { MODULES } from "../../client/cli/commands.ts";
import { EXAMPLES } from "../../client/cli/examples.ts";

const parse = vi.spyOn(Command.prototype, "parseAsync").mockResolvedValue(undefined);
await import("../../client/cli/main.ts");
const [program] = parse.mock.contexts;
parse.mockRestore();

const under = (command, name) => [
  [name, command],
  ...command.commands.flatMap((each) => under(each, `${name} ${each.name()}`)),
];
const commands = under(program, "sandplane");

function examplesIn(command) {
  let help = "";
  command.configureOutput({ writeOut: (text) => (help += text) }).outputHelp();
  return (help.split("\nExamples:\n")[1] ?? "").split("\n\n")[0].match(/(?<=^ {2}).*\bsandplane .*/gm) ?? [];
}

/** What a shell would pass to the command, without redirections and what comes before it. */
function wordsOf(line) {
  const command = line.replace(/^.*?\bsandplane /, "").replace(/ [<>]\S+$/, "");
  return execFileSync("sh", ["-fc", `printf '%s\\n' ${command}`], {
    encoding: "utf8",
    env: { SANDPLANE_URL: "https://plane.example.com" },
  })
    .trimEnd()
    .split("\n");
}

it("has an example in the help of every command", () => {
  expect(commands.filter(([, command]) => examplesIn(command).length === 0).map(([name]) => name)).toEqual([]);
});

it("has no example of a command that is gone", () => {
  const names = commands.map(([name]) => name);
  expect(Object.keys(EXAMPLES).filter((name) => !names.includes(`sandplane ${name}`.trim()))).toEqual([]);
});

it("knows which module has each command", async () => {
  for (const [names, load] of Object.entries(MODULES)) {
    const alone = new Command();
    (await load())(alone);
    expect(alone.commands.map((command) => command.name()).join(" ")).toBe(names);
  }
});

it("accepts every example, as the command whose help shows it", async () => {
  let reached: string | undefined;
  for (const [name, command] of commands) {
    command.exitOverride();
    if (command.commands.length === 0)
      command.action(() => {
        reached = name;
      });
  }
  for (const [name, command] of commands.filter(([, each]) => each.commands.length === 0)) {
    for (const line of examplesIn(command)) {
      reached = undefined;
      await program.parseAsync(wordsOf(line), { from: "user" });
      expect(reached, line).toBe(name);
    }
  }
});
