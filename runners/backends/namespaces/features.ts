import { statSync } from "node:fs";
import { messageOf } from "../../../protocol/errors.ts";
import type { BackendFeature } from "../../../protocol/features.ts";
import { MOUNTS } from "../../../protocol/guest.ts";
import { PROFILES } from "../../../protocol/profiles.ts";
import type { BackendContext, Shape } from "../backend.ts";

const FIXES: Record<BackendFeature, string> = {
  root: "it needs a root daemon, Linux 5.19, util-linux 2.35, and idmapped mounts of /usr and runner.base",
  writableRoot: "it needs overlayfs on runner.base, and under a root daemon Linux 5.19 and idmapped mounts",
  readOnlyWorkspace: "it needs read-only bind mounts",
  mounts: "it needs Linux 5.12, and under a root daemon util-linux",
};

function shapeWith(features: BackendFeature[], { systemImage, runtime }: BackendContext): Shape {
  const { dev, ino } = statSync(runtime.folder, { bigint: true });
  const mount = { path: runtime.folder, target: `${MOUNTS}/trial`, isFolder: true, device: dev, inode: ino };
  return {
    limits: PROFILES.default.limits,
    image: systemImage,
    readOnlyRoot: !features.includes("writableRoot"),
    readOnlyWorkspace: features.includes("readOnlyWorkspace"),
    allowRoot: features.includes("root"),
    mounts: features.includes("mounts") ? [{ ...mount, mode: "ro" }] : [],
  };
}

/** Launches each group of features together, and each of them alone only if that fails. */
export async function tryFeatures(
  groups: BackendFeature[][],
  context: BackendContext,
  launch: (shape: Shape) => Promise<void>,
): Promise<{ features: BackendFeature[]; shortfalls: string[] }> {
  const failures = new Map<BackendFeature, string>();
  const attempt = async (group: BackendFeature[]): Promise<void> => {
    try {
      await launch(shapeWith(group, context));
    } catch (error) {
      for (const feature of group) {
        if (group.length > 1) await attempt([feature]);
        else failures.set(feature, `no ${feature}: ${FIXES[feature]} (${messageOf(error).split("\n")[0]})`);
      }
    }
  };
  await Promise.all(groups.map(attempt));
  return { features: groups.flat().filter((feature) => !failures.has(feature)), shortfalls: [...failures.values()] };
}
