import { type Command, docker, podman } from "../../test/support/engines/commands.ts";

export interface Engine {
  name: string;
  /** Writes the engine's settings into `folder`, and says how to start it with all its state there. */
  configure(folder: string, socket: string): Command;
}

export const ENGINES: Engine[] = [
  { name: "Docker", configure: (folder, socket) => docker({ folder, socket, uid: 0 }) },
  { name: "Podman", configure: (folder, socket) => podman({ folder, socket, uid: 0 }) },
];
