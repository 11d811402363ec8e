import { visible } from "../print.ts";
import { canShowStatus, clearStatus, showStatus } from "../status.ts";

const REDRAW_MS = 100;
const BAR_WIDTH = 20;

function showBytes(bytes: number): string {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(units.length - 1, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  return `${(bytes / 1024 ** power).toFixed(power === 0 ? 0 : 1)} ${units[power]}`;
}

/** What a transfer reports to, and what stops it. */
export interface Transfer {
  signal: AbortSignal | undefined;
  /** Takes how many bytes are done. */
  onProgress(bytes: number): void;
}

export interface Meter {
  label: string;
  /** In bytes, where it is known. */
  total?: number | undefined;
  signal?: AbortSignal | undefined;
}

/** Shows a bar on stderr while the work runs, if that is a terminal. */
export async function withProgress<Result>(
  { label, total, signal }: Meter,
  work: (transfer: Transfer) => Promise<Result>,
): Promise<Result> {
  if (!canShowStatus()) return work({ signal, onProgress() {} });
  const startedAt = performance.now();
  let drawnAt = -Infinity;

  function onProgress(bytes: number): void {
    const now = performance.now();
    if (now - drawnAt < REDRAW_MS) return;
    drawnAt = now;
    const share = total ? Math.min(1, bytes / total) : undefined;
    const bar = share === undefined ? [] : [`[${"#".repeat(share * BAR_WIDTH).padEnd(BAR_WIDTH)}]`];
    const percent = share === undefined ? [] : [`${Math.floor(share * 100)}%`];
    const rate = `${showBytes((bytes * 1000) / Math.max(1, now - startedAt))}/s`;
    showStatus([...bar, ...percent, showBytes(bytes), rate, visible(label)].join("  "));
  }

  onProgress(0);
  try {
    return await work({ signal, onProgress });
  } finally {
    clearStatus();
  }
}
