import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, openSync, readFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { join } from "node:path";
import { defer, interruption } from "./cleanup.ts";
import { log } from "./log.ts";
import { descendantsOf, isAlive, killProcess } from "./proc.ts";
import { scratchRoot } from "./scratch.ts";
import { poll } from "./waiting.ts";

export const PROJECT_ROOT: string = join(import.meta.dirname, "../..");
export const LOOPBACK = "127.0.0.1";

const START_MS = 60_000;
const STOP_MS = 20_000;
const STRAGGLER_MS = 3000;

export interface ServiceSpec {
  name: string;
  argv: [string, ...string[]];
  env?: Record<string, string>;
  stopSignal?: NodeJS.Signals;
  /** Polled until it holds. A throw counts as not yet. */
  isReady(): boolean | Promise<boolean>;
}

/** The caller's own product settings would change what is measured, or aim it at another installation. */
function inheritedEnv(): NodeJS.ProcessEnv {
  return Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith("SANDPLANE_")));
}

/** Starts a program that runs until the clean-up, and returns its pid once it is ready. */
export async function startService({ name, argv, env, stopSignal, isReady }: ServiceSpec): Promise<number> {
  interruption.throwIfAborted();
  const logPath = join(scratchRoot(), `${name}.log`);
  const output = openSync(logPath, "w", 0o600);
  const [program, ...args] = argv;
  // Detached, so that Ctrl-C reaches the benchmark alone and things stop in order.
  const child = spawn(program, args, {
    cwd: PROJECT_ROOT,
    env: { ...inheritedEnv(), ...env },
    stdio: ["ignore", output, output],
    detached: true,
  });
  closeSync(output);
  await once(child, "spawn");
  const pid = child.pid as number;
  const hasExited = (): boolean => child.exitCode !== null || child.signalCode !== null;
  const failure = (what: string): Error => new Error(`${name} ${what}:\n${readFileSync(logPath, "utf8").slice(-3000)}`);

  defer(async () => {
    if (hasExited()) return log(failure("exited by itself").message);
    const family = descendantsOf(pid);
    child.kill(stopSignal);
    if (!(await poll(hasExited, STOP_MS))) child.kill("SIGKILL");
    const allGone = (): boolean => !family.some(isAlive);
    if (await poll(allGone, STRAGGLER_MS)) return;
    log(`${name} left ${family.filter(isAlive).length} processes behind: killing them`);
    family.forEach(killProcess);
    await poll(allGone, STOP_MS);
  });

  const started = await poll(async () => {
    interruption.throwIfAborted();
    if (hasExited()) throw failure("could not start");
    try {
      return await isReady();
    } catch {
      return false;
    }
  }, START_MS);
  if (!started) throw failure("was not ready in time");
  return pid;
}

export async function freePort(): Promise<number> {
  const server = createServer().listen(0, LOOPBACK);
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}
