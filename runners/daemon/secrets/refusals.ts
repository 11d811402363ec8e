import { answerAs, explain } from "./answer.ts";
import type { Authority } from "./authority.ts";
import type { Confidant } from "./index.ts";

/** A client that waits for the server to speak first is kept this long. */
const PATIENCE_MS = 5000;
const BURST = 64;
const PER_SECOND = 10;

/** For one run. A reason can cost a signature and a handshake, so a flood gets none, and is only closed. */
export function refusals(authority: Authority): Confidant["refuse"] {
  let allowance = BURST;
  let countedAt = performance.now();
  return (client, target, why) => {
    const now = performance.now();
    allowance = Math.min(BURST, allowance + ((now - countedAt) / 1000) * PER_SECOND);
    countedAt = now;
    if (allowance < 1) return void client.destroy();
    allowance--;
    const timer = setTimeout(() => client.destroy(), PATIENCE_MS).unref();
    client.once("close", () => clearTimeout(timer));
    let answered = false;
    answerAs(target, client, authority, {
      request(_, response) {
        if (answered) client.destroy();
        else explain(response, 403, why);
        answered = true;
      },
    });
  };
}
