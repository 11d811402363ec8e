import { messageOf } from "./errors.ts";

const CREDENTIALS: Array<[RegExp, string]> = [
  [/(:\/\/)[^\s/]*@/g, "$1***@"],
  [/(sp[a-z]?_|e2b_)[0-9a-f]{32,}/g, "$1***"],
  [/\b((?:bearer|basic|authorization: token) +)[\w.~+/=-]{8,}/gi, "$1***"],
  [/((?:key|token|secret|password|passwd|sig|signature|credential)s?=)(?:'[^']*'|"[^"$`]*"|[^\s&;|'"$`]+)/gi, "$1***"],
];

const CAUSE_LENGTH = 1000;
const STACK_FRAMES = 12;

export function maskCredentials(text: string): string {
  return CREDENTIALS.reduce((clean, [pattern, mask]) => clean.replace(pattern, mask), text);
}

/** For a log line. Parsers and the like quote their input, which can be a command or a secret, so quotes are left out. */
export function causeOf(error: unknown): string {
  const [line = ""] = messageOf(error).split("\n", 1);
  return maskCredentials(line.slice(0, CAUSE_LENGTH * 2).replace(/(?<!\w)["'`].*/s, "…"))
    .slice(0, CAUSE_LENGTH)
    .replace(/[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu, "\ufffd");
}

/** An unexpected error for a log line, with none of the properties that it may carry. */
export function crashOf(error: unknown): { type: string; cause: string; stack: string[] } {
  if (!(error instanceof Error)) return { type: typeof error, cause: "what was thrown is not an error", stack: [] };
  const frames = (error.stack ?? "").replace(error.message, "").match(/(?<=^ {4}at ).*/gm) ?? [];
  return { type: error.name, cause: causeOf(error), stack: frames.slice(0, STACK_FRAMES).map(maskCredentials) };
}
