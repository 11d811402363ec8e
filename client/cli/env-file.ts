import { readFileSync } from "node:fs";
import { messageOf } from "../../protocol/errors.ts";
import type { Pairs } from "./values.ts";

const BLANK = /[^\S\n]*(?:#.*)?(?:\n|$)/y;
const NAME = /[^\S\n]*(?:export[ \t]+)?([A-Za-z_][\w.-]*)[ \t]*=/y;
const QUOTED = /[ \t]*(?:'([^']*)'|"((?:[^"\\]|\\[\s\S])*)")/y;
/** A `#` inside a word is part of it, as in the shell, so a password is never cut short. */
const PLAIN = /(?![ \t]*["'])[^\n]*/y;
const ESCAPES: Record<string, string> = { "\\n": "\n", '\\"': '"', "\\\\": "\\" };

/**
 * Stricter than node:util's parseEnv, which skips a line that it cannot read and cuts a value at any `#`.
 * No message quotes the text, which may be a secret.
 */
export function parseEnvFile(source: string): Pairs {
  const text = source.replace(/\r\n?/g, "\n");
  const variables = new Map<string, string>();
  let at = 0;
  function take(pattern: RegExp): RegExpExecArray | null {
    pattern.lastIndex = at;
    const match = pattern.exec(text);
    if (match) at = pattern.lastIndex;
    return match;
  }

  while (at < text.length) {
    if (take(BLANK)) continue;
    const start = at;
    const fault = (what: string): Error => new Error(`line ${text.slice(0, start).split("\n").length} ${what}`);
    const name = take(NAME)?.[1];
    if (name === undefined) throw fault("is not NAME=VALUE");
    const [, single, double] = take(QUOTED) ?? [];
    const quoted = single ?? double?.replace(/\\[n"\\]/g, (pair) => ESCAPES[pair] ?? pair);
    const value =
      quoted ??
      take(PLAIN)?.[0]
        .split(/[ \t]#/, 1)[0]
        ?.trim();
    if (value === undefined) throw fault("opens a quote that is never closed");
    if (!take(BLANK)) throw fault("has text after its closing quote");
    variables.set(name, value);
  }
  return Object.fromEntries(variables);
}

export function envFile(path: string, earlier: Pairs = {}): Pairs {
  try {
    const text = new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(path));
    return { ...earlier, ...parseEnvFile(text) };
  } catch (error) {
    throw new Error(`--env-file ${path}: ${messageOf(error)}`);
  }
}
