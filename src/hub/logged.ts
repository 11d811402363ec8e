import { disclose } from "../db/database.ts";
import { log, type Trace, withTrace } from "../log/log.ts";

/** Passes on a Worker's call under its request's id. What it throws is fit to be shown. */
export function logged<Result>(trace: Trace, work: () => Promise<Result>): Promise<Result> {
  return withTrace(trace, async () => {
    const since = Date.now();
    try {
      return await work();
    } catch (error) {
      throw disclose(error);
    } finally {
      log("debug", "call", { ms: Date.now() - since });
    }
  });
}
