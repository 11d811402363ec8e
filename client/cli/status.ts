const CLEAR_LINE = "\r\x1b[K";

let isShown = false;

/** Progress is for a person, so it never reaches a pipe or a file. */
export function canShowStatus(): boolean {
  return process.stderr.isTTY && process.env.TERM !== "dumb";
}

/** Replaces the one line of progress on stderr. */
export function showStatus(line: string): void {
  if (!isShown) process.once("exit", clearStatus);
  isShown = true;
  // With wrapping off, a line wider than the terminal cannot spill into one that is never cleared.
  process.stderr.write(`${CLEAR_LINE}\x1b[?7l${line}\x1b[?7h`);
}

export function clearStatus(): void {
  if (!isShown) return;
  isShown = false;
  process.off("exit", clearStatus);
  process.stderr.write(CLEAR_LINE);
}

/** Says what is being waited for, and for how long, once that is a second or more. The label must be safe to show. */
export async function waitingFor<Result>(label: string, work: Promise<Result>): Promise<Result> {
  if (!canShowStatus()) return work;
  let seconds = 0;
  const timer = setInterval(() => showStatus(`${label}... ${++seconds}s`), 1000);
  try {
    return await work;
  } finally {
    clearInterval(timer);
    clearStatus();
  }
}
