import { type Logger, pino } from "pino";
import { asSandplaneError, SandplaneError } from "../../protocol/errors.ts";
import type { Serve } from "../../protocol/peer.ts";
import { causeOf, crashOf } from "../../protocol/redact.ts";
import type { Settings } from "./settings.ts";

export function openLog({ level }: Settings["log"]): Logger {
  return pino({ level, base: null }, process.stderr).child({ source: "runner" });
}

/** Node's own report would print the error's properties and a line of source. Returns how to undo it. */
export function logCrashes(log: Logger): () => void {
  const crashed = (error: unknown, origin: string): void => {
    log.child({}, { level: "fatal" }).fatal({ origin, ...crashOf(error) }, "the runner crashed");
    process.exit(1);
  };
  process.on("uncaughtException", crashed);
  return () => process.off("uncaughtException", crashed);
}

/** Logs the hub's calls under their requests' ids: those that fail here always, and the rest at `debug`. */
export function loggingCalls(log: Logger, serve: Serve): Serve {
  return async (method, params, call, requestId) => {
    const since = performance.now();
    const line = (): object => {
      const { sandboxId, id } = (params ?? {}) as Record<string, unknown>;
      const ms = Math.round(performance.now() - since);
      return { requestId, call: method, sandboxId: method.startsWith("sandbox.") ? id : sandboxId, ms };
    };
    try {
      const result = await serve(method, params, call);
      if (log.isLevelEnabled("debug")) log.debug(line(), "call");
      return result;
    } catch (error) {
      const { code, status } = asSandplaneError(error);
      const why = error instanceof SandplaneError ? { cause: causeOf(error) } : crashOf(error);
      if (status >= 500 && code !== "disconnected") log.error({ ...line(), code, ...why }, "a call failed");
      else log.debug({ ...line(), code }, "call");
      throw error;
    }
  };
}
