import { join } from "node:path";
import { afterAll, beforeAll, describe } from "vitest";
import { IS_ROOT } from "./runner.ts";
import { type Stack, startStack } from "./stack.ts";

export const PROBED_WORKER = join(import.meta.dirname, "probed-worker.ts");

/** One stack for a file, with the probe and no runner yet. It is filled in before the first test. */
export function useStack() {
  const stack = {} as Stack;
  beforeAll(async () => {
    Object.assign(stack, await startStack({ runner: false, main: PROBED_WORKER }));
  });
  afterAll(() => stack.stop?.());
  return stack;
}

/** The same suite with a root daemon and with an ordinary user's, side by side. */
export function describeBothUsers(suite: (user: { ordinary: boolean }) => void) {
  const root = IS_ROOT ? "with a root daemon" : "with a root daemon (skipped: the tests are not run as root)";
  describe(root, { concurrent: true, skip: !IS_ROOT }, () => suite({ ordinary: false }));
  describe("with an ordinary user's daemon", { concurrent: true }, () => suite({ ordinary: true }));
}

/** For what does not depend on the daemon's user. */
export function describeOneUser(suite: (user: { ordinary: boolean }) => void) {
  describe("with the tests' own user's daemon", { concurrent: true }, () => suite({ ordinary: !IS_ROOT }));
}

/** What a refused request answers, for `toMatchObject`. */
export const refusal = (status: number, code: string, more = {}) => ({ status, body: { error: { code, ...more } } });

export const NOTHING_USED = { sandboxes: 0, cpus: 0, memoryMb: 0 };

export const usedBy = async (tenant) => (await tenant.ok("GET", `/v1/tenants/${tenant.tenantId}`)).used;

export const stateOf = async (sandbox) => (await sandbox.get()).state;

export const atOnce = (count: number, work) => Promise.all(Array.from({ length: count }, (_, index) => work(index)));

/** How many answers had each status. */
export function tally(answers) {
  const counts = {};
  for (const { status } of answers) counts[status] = (counts[status] ?? 0) + 1;
  return counts;
}
