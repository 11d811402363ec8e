import type { Language } from "../../../protocol/api/code.ts";
import type { RunInput } from "../../../protocol/code.ts";
import { shellQuote } from "../../../protocol/shell.ts";
import NODE from "./drivers/node.cjs" with { type: "text" };
import PYTHON from "./drivers/python.py" with { type: "text" };

/** How to talk to one language's kernel. A kernel that lacks what it needs exits with 127. */
export interface Driver {
  argv(mark: string): string[];
  /** What to write to its stdin: at its start, for each run, and along with SIGINT. */
  setUp?(mark: string): string;
  request(run: RunInput & { count: number }): string;
  interrupt?: string;
  missing: string;
}

const asJson: Driver["request"] = (run) => `${JSON.stringify(run)}\n`;

const node = (language: Language, missing: string): Driver => ({
  argv: (mark) => ["sh", "-c", 'exec "$@" 3<&0 </dev/null', "sh", "node", "-e", NODE, language, mark],
  request: asJson,
  interrupt: "interrupt\n",
  missing,
});

/** Only an interactive shell survives an interrupt or a syntax error. It reports where it would prompt. */
const BASH: Driver = {
  argv: () => ["bash", "--norc", "--noediting", "+H", "+o", "history", "-i"],
  setUp: (mark) => `PS1= PS2=; unset HISTFILE MAILCHECK TMOUT; exec 98>&1 99>&2
__tell() { builtin printf '%s.%s\\n' ${shellQuote(mark)} "$1"; }
__begin() { __count=$1; __tell '{"type":"began"}' >&98; __tell '{"type":"began"}' >&99; __tell '{"type":"running","pid":'$$} >&98; }
__end() {
  [ $1 = 0 ] || __tell '{"type":"error","name":"ExitStatus","value":"'$1'","traceback":""}' >&98
  __tell '{"type":"done","count":'$__count} >&98; __tell '{"type":"done","count":'$__count} >&99
}
__count=0; PROMPT_COMMAND='{ __end $?; } 2>/dev/null'
`,
  request({ code, env, count }) {
    const variables = Object.entries(env).filter(([name]) => /^[a-z_]\w*$/i.test(name));
    const assignments = variables.map(([name, value]) => `${name}=${oneLine(value)} `).join("");
    // After an unclosed quote, bash misreads the first word of the next line.
    return `\n{ __begin ${count}; } 2>/dev/null; ${assignments}eval -- ${oneLine(code)} </dev/null\n`;
  },
  missing: "bash: install the package bash",
};

/** The shell would prompt at each line of a longer word. */
function oneLine(text: string): string {
  const escaped = (char: string): string => `\\x${char.charCodeAt(0).toString(16).padStart(2, "0")}`;
  return `$'${text.replaceAll("\0", "").replace(/[\\'\n\r]/g, escaped)}'`;
}

export const DRIVERS: Record<Language, Driver> = {
  python: {
    argv: (mark) => ["python3", "-c", PYTHON, mark],
    request: asJson,
    missing: "a Jupyter kernel for python3: install the package python3-ipykernel, or run `pip install ipykernel`",
  },
  javascript: node("javascript", "node: install the package nodejs"),
  typescript: node("typescript", "a node that runs TypeScript: install Node 22.13 or newer"),
  bash: BASH,
};
