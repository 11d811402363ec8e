import type { ReactNode } from "react";

const RELATIVE = new Intl.RelativeTimeFormat("en", { style: "narrow", numeric: "auto" });
const FIGURE = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const SPANS = [
  ["day", 86_400_000],
  ["hour", 3_600_000],
  ["minute", 60_000],
  ["second", 1000],
] as const;

export function When({ at }: { at: string | null | undefined }): ReactNode {
  if (!at) return <span className="muted">never</span>;
  const ms = Date.parse(at) - Date.now();
  const [unit, size] = SPANS.find(([, each]) => Math.abs(ms) >= each) ?? SPANS[3];
  return (
    <time dateTime={at} title={new Date(at).toLocaleString()}>
      {RELATIVE.format(Math.round(ms / size), unit)}
    </time>
  );
}

export function showBytes(bytes: number): string {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  return `${FIGURE.format(bytes / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

export function showDuration(ms: number): string {
  const [unit, size] = SPANS.find(([, each]) => ms >= each) ?? ["millisecond", 1];
  return (ms / size).toLocaleString("en", { style: "unit", unit, unitDisplay: "narrow", maximumSignificantDigits: 3 });
}
