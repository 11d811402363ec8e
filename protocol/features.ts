import type { Network } from "./api/network.ts";
import type { Feature } from "./api/runners.ts";
import type { Setup } from "./link.ts";

export type BackendFeature = Exclude<Feature, "offline" | "network" | "networkRules">;

/** What a runner must offer to make such a sandbox. */
export function neededFeatures(setup: Omit<Setup, "isolation" | "image">): BackendFeature[] {
  const needs: Record<BackendFeature, boolean> = {
    root: setup.allowRoot,
    writableRoot: !setup.readOnlyRoot,
    readOnlyWorkspace: setup.readOnlyWorkspace,
    mounts: setup.mounts.length > 0,
  };
  return (Object.keys(needs) as BackendFeature[]).filter((feature) => needs[feature]);
}

export function networkFeature(network: Network): Feature {
  return network === "off" ? "offline" : network === "on" ? "network" : "networkRules";
}
