import { DrizzleQueryError } from "drizzle-orm";
import { type DrizzleD1Database, drizzle } from "drizzle-orm/d1";
import { messageOf, SandplaneError } from "../../protocol/errors.ts";
import type { Env } from "../env.ts";

export type Database = DrizzleD1Database;

export function database(env: Env): Database {
  return drizzle(env.DB);
}

/** What callers are told of a failure. Anything unexpected goes to the log instead, without a query's bound values. */
export function disclose(error: unknown): SandplaneError {
  if (error instanceof SandplaneError) return error;
  const cause = error instanceof DrizzleQueryError ? error.cause : error;
  console.error(cause instanceof Error ? cause.stack : messageOf(cause));
  return new SandplaneError("internal", "the control plane failed: its log has the cause");
}

export function isoTime(ms: number): string;
export function isoTime(ms: number | null): string | null;
export function isoTime(ms: number | null): string | null {
  return ms === null ? null : new Date(ms).toISOString();
}
