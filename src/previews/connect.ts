import { backoffMs, sleep } from "../../protocol/async.ts";
import type { Call } from "../../protocol/call.ts";
import { hasCode } from "../../protocol/errors.ts";
import type { RunnerMethods } from "../../protocol/link.ts";
import { type RunnerPortMethods, untilOpened } from "../../protocol/ports.ts";
import type { Caller } from "../access/caller.ts";
import { answered } from "../hub/answered.ts";
import { Patience } from "../hub/client.ts";
import { inSandbox } from "../sandboxes/start.ts";

/** A page can ask for more at once than a sandbox takes, and browsers do not ask again. */
const CROWDED_ATTEMPTS = 10;

/** Starts the sandbox if it is stopped. No input is sent before the connection opens, so trying again is safe. */
export function connect<Name extends keyof RunnerPortMethods>(
  caller: Caller,
  method: Name,
  params: RunnerMethods[Name]["params"],
): Promise<Call> {
  return inSandbox(caller, params.sandboxId, async (runner) => {
    const patience = new Patience();
    for (let crowded = 0; ; ) {
      let call: Call | undefined;
      try {
        call = await runner.open(method, params);
        await answered(untilOpened(call));
        return call;
      } catch (error) {
        call?.cancel();
        if (caller.signal.aborted) throw error;
        const full = hasCode(error, "rate_limited") && error.details.retryAfterMs && crowded < CROWDED_ATTEMPTS;
        await (full ? sleep(backoffMs(crowded++, 50, 1000)) : patience.after(error));
      }
    }
  });
}
