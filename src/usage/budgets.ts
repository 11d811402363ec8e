import { SandplaneError } from "../../protocol/errors.ts";
import { type Payer, spentCpu } from "../../protocol/usage.ts";
import { actorOf, type Caller } from "../access/caller.ts";
import { Cache } from "../cache.ts";
import { hasScope } from "../policy/policy.ts";
import { Bucket } from "./bucket.ts";
import { cpuAllowance } from "./standing.ts";

const buckets = new Cache<Bucket>();

/** Counts one request against its tenant's rate, or throws. */
export function limitRate(caller: Caller): void {
  const limit = caller.standing.requestsPerSecond;
  if (limit === null) return;
  // Admins count apart, so that a flood cannot keep out those who could end it.
  const key = `${caller.tenantId} ${hasScope(caller, "admin")}`;
  const [bucket, now] = [buckets.get(key) ?? new Bucket(), Date.now()];
  // After a second it is full again, as a new one is.
  buckets.set(key, bucket, now + 1000);
  const retryAfterMs = bucket.take(limit, now);
  if (retryAfterMs === 0) return;
  const message = `this would pass the tenant's quota of requestsPerSecond (${limit})`;
  throw new SandplaneError("rate_limited", message, { field: "requestsPerSecond", retryAfterMs });
}

/** Why nothing new may run, if the tenant has used up today's cpu time. */
export function cpuRefusal({ standing }: Caller): SandplaneError | undefined {
  return spentCpu(cpuAllowance(standing, Date.now()));
}

export function payerOf(caller: Caller, runnerId: string): Payer {
  const { execs: limit, runningExecs } = caller.standing;
  const elsewhere = Object.entries(runningExecs ?? {}).reduce((sum, [id, n]) => sum + (id === runnerId ? 0 : n), 0);
  return {
    tenantId: caller.tenantId,
    actor: actorOf(caller),
    execs: limit === null ? undefined : { limit, elsewhere },
    cpu: cpuAllowance(caller.standing, Date.now()),
  };
}
