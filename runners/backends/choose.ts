import type { Settings } from "../daemon/settings.ts";
import type { OpenBackend } from "./backend.ts";
import { Bubblewrap } from "./bubblewrap/index.ts";
import { openHost } from "./host/index.ts";

export type BackendName = Exclude<Settings["runner"]["backend"], "auto">;

const unbuilt: OpenBackend = () => Promise.reject(new Error("it is not built"));

/** In the order in which they are tried. */
export const BACKENDS: Record<BackendName, OpenBackend> = {
  bubblewrap: Bubblewrap.open,
  docker: unbuilt,
  podman: unbuilt,
  nsjail: unbuilt,
  host: openHost,
};

/** A named backend never falls back, and the host is never tried unless the operator has said so. */
export function candidates({ backend, hostFallback }: Settings["runner"]): BackendName[] {
  if (backend !== "auto") return [backend];
  return (Object.keys(BACKENDS) as BackendName[]).filter((name) => name !== "host" || hostFallback);
}
