// For the doors into a sandbox. E2B's SDKs take 502, and nothing else, to mean that it is killed or paused.
import { hasCode } from "../../../../protocol/errors.ts";
import type { Caller } from "../../../access/caller.ts";
import { findSandbox } from "../../../sandboxes/lookup.ts";
import { resume, resumesCold } from "./lifecycle.ts";
import { DEFAULT_TIMEOUT_MS } from "./requests.ts";

/** A missing file has the same code, and asking the record which it was would slow a common call. */
const ABOUT_SANDBOX =
  /^(?:there is no sandbox |the sandbox's runner was removed|sandbox \w+ (?:is gone|has failed|is not on))/;

/** Whether an error says that the sandbox is gone or paused. */
export function isAway(error: unknown): boolean {
  return (
    hasCode(error, "sandbox_paused") || (hasCode(error, "not_found", "conflict") && ABOUT_SANDBOX.test(error.message))
  );
}

/** Without "was not found", the SDK says that the sandbox's state is unknown, and not that it is not running. */
export const awayMessage = ({ message }: Error): string => `The sandbox was not found running (${message})`;

/** Does `work`, and does it once more if it found the sandbox paused and that has auto-resume. */
export async function autoResuming<T>(caller: Caller, id: string, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    if (!hasCode(error, "sandbox_paused")) throw error;
    const row = await findSandbox(caller, id);
    if (!row.e2b?.autoResume || resumesCold(row)) throw error;
    await resume(caller, row, Math.max(row.e2b.timeoutMs, DEFAULT_TIMEOUT_MS), false);
    return work();
  }
}
