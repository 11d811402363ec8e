import { DrizzleQueryError } from "drizzle-orm";
import { type DrizzleD1Database, drizzle } from "drizzle-orm/d1";
import { SandplaneError } from "../../protocol/errors.ts";
import { crashOf } from "../../protocol/redact.ts";
import type { Env } from "../env.ts";
import { addToTrace, log, logFailure } from "../log/log.ts";

export type Database = DrizzleD1Database;

export function database(env: Env): Database {
  return drizzle(env.DB);
}

/** What callers are told of a failure. Anything unexpected goes to the log instead, without a query's bound values. */
export function disclose(error: unknown): SandplaneError {
  if (error instanceof SandplaneError) {
    logFailure(error);
    return error;
  }
  const cause = error instanceof DrizzleQueryError ? error.cause : error;
  addToTrace({ code: "internal" });
  log("error", "an unexpected error", crashOf(cause));
  return new SandplaneError("internal", "the control plane failed: its log has the cause");
}

export function isoTime(ms: number): string;
export function isoTime(ms: number | null): string | null;
export function isoTime(ms: number | null): string | null {
  return ms === null ? null : new Date(ms).toISOString();
}
