import type { StreamName } from "../sdk/index.ts";
import { clearStatus } from "./status.ts";

/** Resolves once the data has been taken, so a slow reader slows us down. */
export function write(name: StreamName, data: string | Uint8Array): Promise<void> {
  clearStatus();
  const stream = process[name];
  // A failure arrives through the callback, but also as an event that would crash the process.
  if (stream.listenerCount("error") === 0) stream.on("error", () => {});
  return new Promise((resolve, reject) => stream.write(data, (error) => (error ? reject(error) : resolve())));
}

/** Escapes, as JSON would, whatever a terminal would act on instead of showing. */
export function visible(text: string): string {
  return text.replace(/[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu, (character) =>
    character === "\n" ? "\\n" : `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

export function warn(message: string): void {
  // With stderr closed there is nobody left to tell.
  write("stderr", `sandplane: ${visible(message)}\n`).catch(() => {});
}

export function printJson(value: unknown): Promise<void> {
  return write("stdout", `${JSON.stringify(value, null, 2).split("\n").map(visible).join("\n")}\n`);
}

/** Prints the one value that a script would want, or with `--json` the whole item. */
export function printItem(item: unknown, essence: string, { json }: { json?: boolean }): Promise<void> {
  return json ? printJson(item) : write("stdout", `${visible(essence)}\n`);
}

export type Columns<Item> = Record<string, (item: Item) => string | number | null | undefined>;

/** In a terminal's cells: marks take none, and emoji and East Asian characters two. */
function widthOf(text: string): number {
  if (/^[ -~]*$/.test(text)) return text.length;
  const wide = /[\p{Emoji_Presentation}\p{sc=Han}\p{sc=Hangul}\u3000-\u30ff\uff01-\uff60]/gu;
  return [...text.replace(/[\p{Mn}\p{Me}\p{Cf}]/gu, "").replace(wide, "  ")].length;
}

export function printList<Item>(items: Item[], columns: Columns<Item>, { json }: { json?: boolean }): Promise<void> {
  if (json) return printJson(items);
  const cells = (item: Item): string[] => Object.values(columns).map((cell) => visible(`${cell(item) ?? ""}`) || "-");
  const headings = Object.keys(columns);
  const rows = [headings, ...items.map(cells)];
  const widths = headings.map((_, at) => rows.reduce((widest, row) => Math.max(widest, widthOf(row[at] ?? "")), 0));
  const padded = (cell: string, at: number): string => cell + " ".repeat((widths[at] ?? 0) - widthOf(cell));
  const lines = rows.map((row) => row.map(padded).join("  ").trimEnd());
  // It obeys NO_COLOR, and only a terminal has it.
  if (process.stdout.hasColors?.()) lines[0] = `\x1b[1m${lines[0]}\x1b[22m`;
  return write("stdout", `${lines.join("\n")}\n`);
}

export function showPairs(pairs: Record<string, string>): string {
  return Object.entries(pairs)
    .map(([key, value]) => `${key}=${value}`)
    .join(",");
}

export function showTime(iso: string | null): string | undefined {
  return iso?.replace(/\.\d+Z$/, "Z");
}
