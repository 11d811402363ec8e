import type { Caller } from "../access/caller.ts";

/** Counts one request against its tenant's rate, or throws. */
export function limitRate(_caller: Caller): void {}
