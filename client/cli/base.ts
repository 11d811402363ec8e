import { homedir } from "node:os";
import { join } from "node:path";

/** Where `sandplane up` keeps its state, and so where clients look for its credentials. */
export function defaultBase(): string {
  return join(process.env.XDG_STATE_HOME || join(homedir(), ".local", "state"), "sandplane");
}

export function defaultRunnerBase(): string {
  return join(defaultBase(), "daemon");
}
