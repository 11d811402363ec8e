import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/**/*.test.ts"],
    globalSetup: ["test/support/programs.ts", "test/install/installed.ts"],
    // Every file runs its own workerd, daemons and sandboxes, and some spend most of their time waiting for them.
    maxWorkers: 4,
    // Loading Miniflare and bundling the Worker again for each file would take a fifth of the run.
    isolate: false,
    // Watchdogs and deadlines race a shared machine's load. The report names any test that needed its second try.
    retry: process.env.CI ? 1 : 0,
    testTimeout: 90_000,
    hookTimeout: 90_000,
    expect: { poll: { timeout: 30_000, interval: 50 } },
  },
});
