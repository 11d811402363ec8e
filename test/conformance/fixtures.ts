import { chmodSync, mkdtempSync } from "node:fs";
import { join } from "node:path";
import { test } from "vitest";
import type { Feature } from "../../protocol/api/runners.ts";
import type { Enforcement, Enforcer, Isolation } from "../../protocol/api/sandboxes.ts";
import type { Slot } from "../../runners/backends/slot.ts";
import { sandboxWithFiles } from "../files/files.ts";
import type { Api } from "../support/api.ts";
import type { TestRegistry } from "../support/registry.ts";
import type { RunnerOptions, TestRunner } from "../support/runner.ts";
import type { Stack } from "../support/stack.ts";
import { UNASKED } from "../support/trusted.ts";

export interface Expects {
  isolation: Isolation;
  enforcement: Enforcement;
  features: Feature[];
}

export const enforcedBy = (by: Enforcer, diskMb = by): Enforcement => ({ cpus: by, memoryMb: by, pids: by, diskMb });

/** A container has the engine's `/sys` and `/dev`, a `/tmp` in memory, and one cgroup for guest and workload. */
export const inContainer = (isolation: Isolation) => ["docker", "podman", "gvisor"].includes(isolation);

/** What a write to a read-only root says. gVisor looks at the permissions first. */
export const readOnlyOn = (isolation: Isolation) =>
  isolation === "gvisor" ? "Read-only file system|Permission denied" : "Read-only file system";

export interface Site {
  expects: Expects;
  settings?: object;
  leftovers?(tag: string, slot: Slot): unknown[] | Promise<unknown[]>;
  stack: Stack;
  api: Api & { tenantId: string };
  runner: TestRunner;
  /** How the runner was started, where the stack started it. */
  runnerOptions?: RunnerOptions;
  registry: TestRegistry;
  /** The folder that the tenant may mount from. */
  granted: string;
}

/** `create` and `box` give sandboxes that are deleted after the test. `shared` is one for tests that disturb nobody. */
export function withFixtures(site: Site) {
  const { isolation, enforcement } = site.expects;
  const consent = {
    ...(isolation === "host" && { isolation }),
    ...(Object.values(enforcement).includes("none") && { minEnforcement: "none" }),
  };
  const request = (settings = {}) => ({ ...UNASKED, ...consent, ...site.settings, ...settings });
  let shared: ReturnType<typeof sandboxWithFiles> | undefined;

  return test.extend({
    site: ({ task: _ }, use) => use(site),
    api: ({ site }, use) => use(site.api),
    runner: ({ site }, use) => use(site.runner),
    tryCreate: ({ api }, use) => use((settings) => api.send("POST", "/v1/sandboxes", request(settings))),
    create: async ({ api }, use) => {
      const made = [];
      await use(async (settings) => {
        const box = await sandboxWithFiles(api, request(settings));
        made.push(box);
        return box;
      });
      await Promise.all(made.map((box) => box.delete()));
    },
    box: async ({ create }, use) => use(await create()),
    shared: async ({ api }, use) => {
      shared ??= sandboxWithFiles(api, request());
      await use(await shared);
    },
    /** A new folder on the host that may be mounted, and that any uid can write to. */
    source: ({ site }, use) => {
      const folder = mkdtempSync(join(site.granted, "a b,c:"));
      chmodSync(folder, 0o777);
      return use(folder);
    },
  });
}

/** A command that is told apart from every other on the host by its argument. */
export function sleeper() {
  const seconds = `300.${crypto.getRandomValues(new Uint32Array(1))[0]}`;
  const count = `grep -lszx '[3]${seconds.slice(1)}' /proc/[0-9]*/cmdline | wc -l`;
  return { seconds, command: `sleep ${seconds}`, countIn: async (box) => Number(await box.sh(count)) };
}
