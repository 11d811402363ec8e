import { defineConfig } from "vitest/config";
import defaults from "../../vitest.config.ts";

/** The tests that need the image built first. */
export default defineConfig({
  test: { ...defaults.test, include: ["test/packaging/*.image.ts"], testTimeout: 240_000, hookTimeout: 300_000 },
});
