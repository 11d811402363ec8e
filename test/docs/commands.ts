import { execFile } from "node:child_process";
import { promisify } from "node:util";
import type { Project } from "./machine.ts";

const run = promisify(execFile);

/** What may stand before the command: variables, and the programs that start it. */
const CALL = /^\s*(?:\w+=\S*\s+|sudo(?: -u \S+)?\s+|npx\s+|docker compose .* exec \S+\s+)*sandplane\s+(.*)/;

/** The words of each `sandplane` command in a script, up to its `--`. */
function callsIn(script: string) {
  const bare = script
    .replaceAll("\\\n", " ")
    .replace(/'[^'\n]*'|"[^"$\n]*"|(?<=^|\s)#.*/gm, (text) => (text[0] === "#" ? "" : "TEXT"));
  const calls = bare.split(/[\n|;&()]/).flatMap((part) => CALL.exec(part)?.[1] ?? []);
  return calls.map((call) =>
    call
      .split(/ --(?: |$)/)[0]
      .trim()
      .split(/\s+/),
  );
}

/** Finds the commands and flags of a script that the installed `sandplane` does not list in its help. */
export function commandChecker({ env }: Project) {
  const helps = new Map();
  function helpOf(path: string[]) {
    const key = path.join(" ");
    if (!helps.has(key)) helps.set(key, run("sandplane", [...path, "--help"], { env }));
    return helps.get(key).then(({ stdout }) => stdout.split(/^Examples?:/m)[0]);
  }

  async function unknownIn(words: string[], path: string[] = []) {
    const help = await helpOf(path);
    const [next, ...rest] = words;
    if (/^Usage: .*\[command\]/.test(help) && next && !next.startsWith("-")) {
      const listed = help.includes(`\n  ${next} `) || help.includes(`\n  ${next}|`);
      return listed ? unknownIn(rest, [...path, next]) : [[...path, next].join(" ")];
    }
    const flags = words.flatMap((word) => /^--?[a-z][\w-]*/i.exec(word) ?? []);
    const missing = flags.filter((flag) => !new RegExp(`^  (-\\w, )?${flag}[ ,]`, "m").test(help));
    return missing.map((flag) => [...path, flag].join(" "));
  }

  return async (script: string) => (await Promise.all(callsIn(script).map((words) => unknownIn(words)))).flat();
}
