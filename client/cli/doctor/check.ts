import type { SandboxHandle, Sandplane } from "../../sdk/index.ts";

/** What the checks of one deployment share. */
export interface Subject {
  url: string;
  token: string;
  plane: Sandplane;
  /** For whatever a check makes, so that it can be found even if the answer was lost. */
  name: string;
  idleMs: number;
  /** Aborts when the current check is out of time, or the user has interrupted. */
  signal: AbortSignal;
  /** Registers what must be undone at the end. */
  undo(what: string, work: (plane: Sandplane) => Promise<unknown>): void;
}

export interface Check<On = Subject> {
  name: string;
  /** The check that must not have failed for this one to mean anything. */
  needs?: string;
  fix: string;
  /** Returns what it saw, or throws. */
  run(subject: On): Promise<string>;
}

export type SandboxCheck = Check<Subject & { sandbox: SandboxHandle }>;

export type Status = "ok" | "warning" | "failed" | "skipped";

/** An outcome with its own status or fix. Any other error is a failure, with the check's fix. */
export class Verdict extends Error {
  readonly status: Status;
  readonly fix: string | undefined;

  constructor(status: Status, message: string, fix?: string) {
    super(message);
    this.status = status;
    this.fix = fix;
  }
}

export function expectSame(what: string, got: unknown, wanted: unknown): void {
  if (got !== wanted) throw new Error(`${what} was ${JSON.stringify(got)}, not ${JSON.stringify(wanted)}`);
}
