import { chownSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, test } from "vitest";
import { claimCgroups } from "../../runners/backends/cgroup-roots.ts";
import { removeCgroups } from "../../runners/backends/cgroups.ts";
import { IS_ROOT, ORDINARY_UID } from "../support/runner.ts";
import { startStack } from "../support/stack.ts";

/** A cgroup beneath the tests' own that the ordinary user owns, and a wrapper that enters it. */
export function delegateCgroup() {
  const { version, folders: own } = claimCgroups();
  const name = `sandplane-test-${crypto.randomUUID()}`;
  const folders = [...new Set(Object.values(own))].map((folder) => join(folder, name));
  const files = version === 1 ? ["tasks"] : ["cgroup.subtree_control", "cgroup.threads"];
  for (const folder of folders) {
    mkdirSync(folder);
    for (const file of [".", "cgroup.procs", ...files]) chownSync(join(folder, file), ORDINARY_UID, ORDINARY_UID);
  }
  const enter = folders.map((folder) => `echo $$ >'${folder}/cgroup.procs' && `).join("");
  return {
    wrapper: ["sh", "-c", `${enter}exec "$@"`, "sh"],
    limitCpus: (cpus) =>
      writeFileSync(join(own.cpu, name, version === 1 ? "cpu.cfs_quota_us" : "cpu.max"), String(cpus * 100_000)),
    remove: () => removeCgroups(folders),
  };
}

export const ROOT = { name: "a root daemon", enforcement: "kernel", needsRoot: true };
export const ORDINARY = { name: "an ordinary user's daemon", enforcement: "watchdog", ordinary: true };
export const DELEGATED = {
  name: "an ordinary user's daemon with a delegated cgroup",
  enforcement: "kernel",
  needsRoot: true,
  ordinary: true,
  delegated: true,
};

/** A developer's own session may have a delegated cgroup, which the watchdog's tests must not get. */
const WITHOUT_CGROUPS = IS_ROOT ? {} : { SANDPLANE__RUNNER__CGROUPS: "false" };

export const ROOT_ONLY = IS_ROOT ? "" : " (skipped: the tests are not run as root)";

/**
 * Defines the tests once for each mode, on a stack of its own. They get an `it` with the fixtures `api`, `runner`
 * and `box`: a new sandbox that is deleted afterwards.
 */
export function inModes(modes, define, { wrapper = [], env = {} } = {}) {
  for (const mode of modes) {
    describe.skipIf(mode.needsRoot && !IS_ROOT)(`under ${mode.name}${mode.needsRoot ? ROOT_ONLY : ""}`, () => {
      const shared = {};
      beforeAll(async () => {
        shared.cgroup = mode.delegated ? delegateCgroup() : undefined;
        const runner = {
          ordinary: mode.ordinary,
          wrapper: [...wrapper, ...(shared.cgroup?.wrapper ?? [])],
          env: { ...WITHOUT_CGROUPS, ...env },
        };
        shared.stack = await startStack({ runner });
      });
      afterAll(async () => {
        await shared.stack?.stop();
        await shared.cgroup?.remove();
      });
      const it = test.extend({
        stack: ({ task: _ }, use) => use(shared.stack),
        api: ({ stack }, use) => use(stack.api),
        runner: ({ stack }, use) => use(stack.runner),
        box: async ({ api }, use) => {
          const box = await api.create();
          await use(box);
          await box.delete();
        },
      });
      define(it, mode);
    });
  }
}

export const inBothModes = (define, options?) => inModes([ROOT, ORDINARY], define, options);

/** For what the guest does alike under any daemon. The conformance suite tries the same features in every mode. */
export const inOneMode = (define, options?) => inModes([IS_ROOT ? ROOT : ORDINARY], define, options);
