import type { Isolation } from "../protocol/api/sandboxes.ts";
import type { Row } from "./rows/row.ts";

export interface EngineSpec {
  name: string;
  kind: "docker" | "podman";
  runtime?: string;
}

const DOCKER: EngineSpec = { name: "Docker", kind: "docker" };
const PODMAN: EngineSpec = { name: "Podman", kind: "podman" };
const GVISOR: EngineSpec = { name: "Docker on gVisor", kind: "docker", runtime: "runsc" };

export const DEFAULT_BACKEND: Isolation = "bubblewrap";

/** The engine that a backend runs on. It is then the only peer. */
export const OWN_ENGINE: Partial<Record<Isolation, EngineSpec>> = { docker: DOCKER, podman: PODMAN, gvisor: GVISOR };
export const PEERS: EngineSpec[] = [DOCKER, PODMAN];

/** The rows' own targets are for the default backend. */
export function withTargetFor(backend: Isolation, row: Row): Row {
  if (backend === DEFAULT_BACKEND) return row;
  const { target: _, ...rest } = row;
  const hasTarget = row.name === "exec" && (backend === "docker" || backend === "podman");
  return hasTarget ? { ...rest, target: { against: "peer", ratio: 8 } } : rest;
}
