import { sleep, withDeadline } from "../../protocol/async.ts";
import { toBytes } from "../../protocol/bytes.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { actorOf, type Caller } from "../access/caller.ts";
import { EVENTS } from "../http/route.ts";
import { keepEvents, serverEvent, streamResponse, type Write } from "../http/stream.ts";
import { hasScope, maySee } from "../policy/policy.ts";
import { type ChangeRow, listen, type Reading, readAfter } from "./record.ts";

const POLL_MS = 1000;

/** A token hears of what it could get. */
function mayHear(caller: Caller, { kind, sandboxId, owner }: ChangeRow): boolean {
  if (kind === "approval") return hasScope(caller, "approvals") || owner === actorOf(caller);
  if (!hasScope(caller, "read")) return false;
  if (kind !== "runner") return maySee(caller, { id: sandboxId, profile: owner ?? "" });
  return !caller.sandboxId && (owner === null || owner === caller.tenantId || hasScope(caller, "admin"));
}

/** It always ends with the position, which also finds out whether the client is still there. */
function eventsOf(caller: Caller, { changes, position }: Reading): string {
  const event = (id: number, name: string, data: object): string => `id: ${id}\n${serverEvent(name, data)}`;
  if (!changes) return event(position, "reset", {});
  const heard = changes.filter((row) => mayHear(caller, row));
  const told = heard.map(({ position: id, owner: _, ...change }) => event(id, "change", change));
  return told.join("") + event(position, "position", {});
}

/**
 * Polls the record, so that no hub and no exec does anything for a listener. A stream is short enough to make under
 * 50 calls to D1 with those of its lease, which is what the smallest plan allows one request.
 */
export async function followChanges(caller: Caller, lastId: string | undefined, follow: boolean): Promise<Response> {
  const { env, tenantId } = caller;
  const lastPollAt = follow ? Date.now() + LIMITS.feedStreamMs - 2 * POLL_MS : 0;
  await listen(env.DB, tenantId);
  let open = true;
  const source = { close: () => (open = false), tellsLapse: true };
  const poll = async (write: Write): Promise<void> => {
    let after = lastId === undefined ? null : Number(lastId);
    while (open) {
      const reading = await readAfter(env.DB, tenantId, after);
      await write(toBytes(eventsOf(caller, reading)));
      after = reading.position;
      if (Date.now() >= lastPollAt) return write(toBytes(serverEvent("end", {})));
      await sleep(POLL_MS);
    }
  };
  return streamResponse(caller, { "content-type": EVENTS }, source, (write) => {
    const stalled = (): Error => new Error("the client stopped reading");
    const polling = keepEvents(write, source, () => poll(write));
    return withDeadline(polling, LIMITS.feedStreamMs + LIMITS.leaseMs, stalled);
  });
}
