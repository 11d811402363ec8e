import type { SandplaneError } from "../../protocol/errors.ts";
import { causeOf } from "../../protocol/redact.ts";
import type { Env } from "../env.ts";

/** Pino's numbers, so that one filter serves the runner's lines too. */
const LEVELS = { debug: 20, info: 30, warn: 40, error: 50 } as const;
type Level = keyof typeof LEVELS;

/** Ids, names of ours and numbers. Never what a user wrote. */
type Fields = Record<string, string | string[] | number | undefined>;

/** What every line of one request, or of one call to a hub, says. */
export interface Trace extends Fields {
  source: "worker" | "hub";
  requestId?: string | undefined;
}

interface Storage {
  run<Result>(trace: Trace, work: () => Result): Result;
  getStore(): Trace | undefined;
}

// The Workers types lack Node's modules, and this way no bundler has to know of them.
declare const process: { getBuiltinModule(name: "node:async_hooks"): { AsyncLocalStorage: new () => Storage } };
const traces = new (process.getBuiltinModule("node:async_hooks").AsyncLocalStorage)();

let least: number = LEVELS.info;

/** There is no level above `error`, so errors are always logged. */
export function setLogLevel({ LOG_LEVEL = "" }: Env): void {
  least = Object.hasOwn(LEVELS, LOG_LEVEL) ? LEVELS[LOG_LEVEL as Level] : LEVELS.info;
}

export function withTrace<Result>(trace: Trace, work: () => Result): Result {
  return traces.run(trace, work);
}

export function addToTrace(fields: Fields): void {
  Object.assign(traces.getStore() ?? {}, fields);
}

export function currentRequestId(): string | undefined {
  return traces.getStore()?.requestId;
}

export function log(level: Level, msg: string, fields?: Fields): void {
  if (LEVELS[level] < least) return;
  const line = JSON.stringify({ level: LEVELS[level], time: Date.now(), ...traces.getStore(), ...fields, msg });
  console[level === "debug" ? "info" : level](line);
}

/** Notes how a request failed, and logs it if the fault is not the client's. A hub leaves that to the Worker, which may try again. */
export function logFailure(error: SandplaneError): void {
  const trace = traces.getStore();
  if (!trace || trace.code === error.code) return;
  trace.code = error.code;
  if (trace.source === "worker" && error.status >= 500 && error.code !== "disconnected")
    log("error", "a request failed", { cause: causeOf(error) });
}
