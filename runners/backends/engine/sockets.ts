import { join, resolve } from "node:path";

export type EngineName = "docker" | "podman";

const VARIABLES = { docker: ["DOCKER_HOST"], podman: ["CONTAINER_HOST", "DOCKER_HOST"] };

function pathOf(address: string, source: string): string {
  const path = address.replace(/^unix:(\/\/)?/, "");
  if (!/^\w+:\/\//.test(path)) return resolve(path);
  // The address itself may hold a password.
  throw new Error(
    `${source} is not a unix socket, and sandboxes need an engine on this host: set engine.socket to its socket's path`,
  );
}

/** Where to look for an engine, in order. A place that the operator has named is the only one. */
export function socketsOf(
  name: EngineName,
  setting: string | undefined,
  env: NodeJS.ProcessEnv,
  uid: number,
): string[] {
  if (setting) return [pathOf(setting, "engine.socket")];
  const variable = VARIABLES[name].find((each) => env[each]);
  if (variable) return [pathOf(env[variable] ?? "", variable)];
  const system = { docker: "/var/run/docker.sock", podman: "/run/podman/podman.sock" }[name];
  const own = join(env.XDG_RUNTIME_DIR || `/run/user/${uid}`, name === "docker" ? "docker.sock" : "podman/podman.sock");
  return uid === 0 ? [system] : [own, system];
}
