import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { needPrograms } from "../../test/support/programs.ts";

export function findProgram(name: string): string | undefined {
  return (process.env.PATH ?? "")
    .split(delimiter)
    .map((folder) => join(folder, name))
    .find((path) => existsSync(path));
}

/** Makes sure that the engines can run here, or says what is missing. */
export function installPeers(): void {
  if (process.getuid?.() !== 0) throw new Error("The Docker and Podman engines need root. Or pass --no-peers.");
  needPrograms({ dockerd: "docker.io", podman: "podman", runc: "runc" });
}
