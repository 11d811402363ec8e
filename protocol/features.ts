import type { Feature } from "./api/runners.ts";
import type { Setup } from "./link.ts";

/** What a runner must offer to make such a sandbox. */
export function neededFeatures(setup: Omit<Setup, "isolation" | "image">): Feature[] {
  const needs: Record<Feature, boolean> = {
    root: setup.allowRoot,
    writableRoot: !setup.readOnlyRoot,
    readOnlyWorkspace: setup.readOnlyWorkspace,
    mounts: setup.mounts.length > 0,
  };
  return (Object.keys(needs) as Feature[]).filter((feature) => needs[feature]);
}
