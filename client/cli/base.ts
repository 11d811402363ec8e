import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";

/** Where `sandplane up` keeps its state, and so where clients look for its credentials. */
export function defaultBase(): string {
  return join(process.env.XDG_STATE_HOME || join(homedir(), ".local", "state"), "sandplane");
}

export function defaultRunnerBase(): string {
  return join(defaultBase(), "daemon");
}

/** The runner's folder in the base that was named, or else those of `runner` and `up`: the ones in use, if any is. */
export function runnerBases(named: string | undefined): [string, ...string[]] {
  if (named) return [resolve(named, existsSync(join(named, "plane")) ? "runner" : "")];
  const [daemon, local] = [defaultRunnerBase(), resolve(defaultBase(), "runner")];
  if (existsSync(daemon) === existsSync(local)) return [daemon, local];
  return [existsSync(daemon) ? daemon : local];
}
