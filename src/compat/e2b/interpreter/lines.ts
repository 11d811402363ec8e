import type { CodeError, CodeResult, RunEvent } from "../../../../protocol/api/code.ts";
import { toBytes } from "../../../../protocol/bytes.ts";

/** E2B's name for each media type. Any other goes under `extra`. */
const FORMATS = new Map([
  ["text/plain", "text"],
  ["text/html", "html"],
  ["text/markdown", "markdown"],
  ["image/svg+xml", "svg"],
  ["image/png", "png"],
  ["image/jpeg", "jpeg"],
  ["application/pdf", "pdf"],
  ["text/latex", "latex"],
  ["application/json", "json"],
  ["application/javascript", "javascript"],
  ["application/vnd.sandplane.columns+json", "data"],
]);

const TRUNCATED = "\n[Some output or results were left out: the run passed its limit.]\n";

function resultOf({ main, data }: CodeResult): object {
  const entries = Object.entries(data);
  const known = Object.fromEntries(
    entries.flatMap(([type, value]) => (FORMATS.has(type) ? [[FORMATS.get(type), value]] : [])),
  );
  const extra = entries.filter(([type]) => !FORMATS.has(type));
  // E2B gives a string without the quotes of its representation.
  if (typeof known.text === "string") known.text = known.text.replace(/^(['"])(.*)\1$/s, "$2");
  return {
    type: "result",
    is_main_result: main,
    ...known,
    ...(extra.length > 0 && { extra: Object.fromEntries(extra) }),
  };
}

const outputOf = (type: string, text: string): object => ({ type, text, timestamp: Date.now() * 1e6 });

export function endingOf(error: CodeError | null): object[] {
  return [...(error ? [{ type: "error", ...error }] : []), { type: "end_of_execution" }];
}

export function messagesOf(event: RunEvent): object[] {
  if (event.type === "accepted") return [];
  if (event.type === "result") return [resultOf(event)];
  if (event.type !== "end") return [outputOf(event.type, event.text)];
  return [
    ...(event.truncated ? [outputOf("stderr", TRUNCATED)] : []),
    ...(event.executionCount === null ? [] : [{ type: "number_of_executions", execution_count: event.executionCount }]),
    ...endingOf(event.error),
  ];
}

/** In ASCII, because clients split lines at more than newlines, and decode each chunk alone. */
export function linesOf(messages: object[]): Uint8Array {
  const escaped = (char: string): string => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return toBytes(messages.map((message) => `${JSON.stringify(message).replace(/[^ -~]/g, escaped)}\n`).join(""));
}
