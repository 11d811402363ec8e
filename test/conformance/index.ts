import { chmodSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe } from "vitest";
import { startRegistry } from "../support/registry.ts";
import type { RunnerOptions, TestRunner } from "../support/runner.ts";
import { type Stack, startStack } from "../support/stack.ts";
import { addTrustedTenant } from "../support/trusted.ts";
import { cleanUp } from "./clean-up.ts";
import { exec } from "./exec.ts";
import { expectingFaults } from "./faults.ts";
import { files } from "./files.ts";
import { type Expects, type Site, withFixtures } from "./fixtures.ts";
import { images } from "./images.ts";
import { CARELESS_SUPERVISOR, isolation } from "./isolation.ts";
import { limits } from "./limits.ts";
import { mounts } from "./mounts.ts";
import { network } from "./network.ts";
import { offers } from "./offers.ts";
import { pause } from "./pause.ts";
import { programs } from "./programs.ts";
import { pty } from "./pty.ts";
import { root } from "./root.ts";

export { enforcedBy } from "./fixtures.ts";

const AREAS = { images, root, limits, pause, exec, files, pty, programs, isolation, mounts, cleanUp, network };
export type Area = keyof typeof AREAS;
export const ALL_AREAS = Object.keys(AREAS) as Area[];

export interface Starting {
  stack: Stack;
  /** Starts a daemon with these options on top of what the suite needs. */
  addRunner(options?: RunnerOptions): Promise<TestRunner>;
  /** The settings that a runner started in another way needs, for mounts and images. */
  env: Record<string, string>;
}

export interface Conformance {
  name: string;
  /** Brings one runner online. `cleanUp` and `isolation` look at it from the host, so they need it returned. */
  start(starting: Starting): Promise<unknown>;
  /** Ends what `start` made besides the stack's own runners, after those have gone. */
  stop?(): unknown;
  /** Exactly what the runner must advertise, besides the network features that follow from its isolation. */
  expects: Expects;
  areas?: Area[];
  /** More fields for every create. */
  settings?: object;
  /** What the backend still holds for a slot, such as containers. Its tag is `sandplane-RUNNER_ID-SLOT_ID`. */
  leftovers?: Site["leftovers"];
  /** Why it cannot run here, which goes into the title. */
  skip?: string | false;
  /** By a test's title, why the backend is known to fail it. */
  faults?: Record<string, string>;
  /** Tests of the caller's own, on the same runner and with the same fixtures. */
  more?: (it: ReturnType<typeof withFixtures>) => void;
}

/** What every backend must do, through the public API, on a stack of its own. */
export function conformance({
  name,
  start,
  stop,
  expects,
  areas = ALL_AREAS,
  skip,
  more,
  faults = {},
  ...given
}: Conformance) {
  describe(skip ? `${name} (skipped: ${skip})` : name, { skip: Boolean(skip) }, () => {
    const site = { expects, ...given } as Site;
    beforeAll(async () => {
      const stack = await startStack({ runner: false });
      Object.assign(site, { stack, api: await addTrustedTenant(stack), granted: join(stack.folder, "granted") });
      mkdirSync(site.granted);
      chmodSync(site.granted, 0o777);
      if (areas.includes("images") || areas.includes("root")) site.registry = await startRegistry();
      const env = { SANDPLANE__MOUNTS__ROOTS: `${site.api.tenantId}:${site.granted}:rw`, ...site.registry?.runnerEnv };
      const addRunner = (options: RunnerOptions = {}) => {
        site.runnerOptions = {
          ...options,
          env: { ...CARELESS_SUPERVISOR.env, ...env, ...options.env },
          wrapper: [...(options.wrapper ?? []), ...CARELESS_SUPERVISOR.wrapper],
        };
        return stack.addRunner(site.runnerOptions);
      };
      site.runner = (await start({ stack, addRunner, env })) as TestRunner;
    });
    afterAll(async () => {
      try {
        await site.stack?.stop();
      } finally {
        await Promise.all([site.registry?.stop(), stop?.()]);
      }
    });

    const it = withFixtures(site);
    offers(it, expects);
    if (more) describe("its own", { concurrent: true }, () => more(it));
    for (const area of ALL_AREAS.filter((each) => areas.includes(each))) {
      // The clean-up tests restart the daemon and watch its pool, so they have it to themselves.
      describe(area, { concurrent: area !== "cleanUp" }, () => AREAS[area](expectingFaults(it, faults), expects));
    }
  });
}
