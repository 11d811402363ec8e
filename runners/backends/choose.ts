import type { Settings } from "../daemon/settings.ts";
import type { OpenBackend } from "./backend.ts";
import { openBubblewrap } from "./bubblewrap/index.ts";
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
  host: openHost,
};

/** A named backend never falls back, and the host is never tried unless the operator has said so. */
export function candidates({ backend, hostFallback }: Settings["runner"]): BackendName[] {
  if (backend !== "auto") return [backend];
  return (Object.keys(BACKENDS) as BackendName[]).filter((name) => name !== "host" || hostFallback);
}
