import type { Contender } from "../contender.ts";
import { descendantsOf, privateBytes } from "../harness/proc.ts";
import { pause } from "../harness/waiting.ts";
import type { Row } from "./row.ts";
import { openSandboxes, removeSandboxes } from "./steps.ts";

/** With one sandbox alone, the pages of the programs that all sandboxes share would count as its own. */
const SANDBOXES = 8;
const IDLE_MS = 1000;

/** The mean over several sandboxes of every process that appeared with them, monitors and shims included. */
async function megabytesEach(contender: Contender): Promise<number[]> {
  const before = new Set(descendantsOf(contender.sandboxesPid).map(({ pid }) => pid));
  const sandboxes = await openSandboxes(contender, SANDBOXES);
  await pause(IDLE_MS);
  const added = descendantsOf(contender.sandboxesPid).filter(({ pid }) => !before.has(pid));
  if (added.length < SANDBOXES) throw new Error(`Found only ${added.length} processes for ${SANDBOXES} sandboxes`);
  const bytes = added.reduce((sum, { pid }) => sum + privateBytes(pid), 0);
  await removeSandboxes(contender, sandboxes);
  return [bytes / SANDBOXES / 1e6];
}

export const idleMemory: Row = {
  name: "memory",
  title: "private memory of an idle sandbox",
  unit: "MB",
  target: { atMost: 8 },
  // Guests started ahead would be there before their sandboxes, and their replacements counted instead.
  pool: false,
  rounds: { full: 1, quick: 1 },
  prepare: async (contender) => ({ turn: () => megabytesEach(contender) }),
};
