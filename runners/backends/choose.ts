import type { Settings } from "../daemon/settings.ts";
import type { OpenBackend } from "./backend.ts";
import { openBubblewrap } from "./bubblewrap/index.ts";
import { openE2b } from "./e2b/index.ts";
import { hasKey } from "./e2b/settings.ts";
import { openDocker, openPodman } from "./engine/index.ts";
import { openHost } from "./host/index.ts";
import { openNsjail } from "./nsjail/index.ts";

export type BackendName = Exclude<Settings["runner"]["backend"], "auto">;

/** In the order in which they are tried. */
export const BACKENDS: Record<BackendName, OpenBackend> = {
  bubblewrap: openBubblewrap,
  docker: openDocker,
  podman: openPodman,
  nsjail: openNsjail,
  e2b: openE2b,
  host: openHost,
};

/** A named backend never falls back, and neither a service nor the host is tried unless the operator has said so. */
export function candidates({ runner: { backend, hostFallback }, e2b }: Settings): BackendName[] {
  if (backend !== "auto") return [backend];
  const wanted: Partial<Record<BackendName, boolean>> = { e2b: hasKey(e2b), host: hostFallback };
  return (Object.keys(BACKENDS) as BackendName[]).filter((name) => wanted[name] ?? true);
}
