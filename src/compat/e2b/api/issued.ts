// Who was given passes for which sandbox. A signed file URL names neither, so it has to be tried against them.
import { and, desc, eq, isNotNull, lt, sql } from "drizzle-orm";
import { actorOf, type Caller } from "../../../access/caller.ts";
import { database } from "../../../db/database.ts";
import { type SandboxRow, sandboxes } from "../../../db/schema.ts";
import type { Env } from "../../../env.ts";
import { LIVE } from "../../../sandboxes/deadlines.ts";

/** Of one sandbox. An earlier holder's passes still work, but not the URLs that it signs. */
const MOST_HOLDERS = 16;

/** `issuePass(env, "spe", sandboxId, actor)` gives the pass again. */
export interface Issued {
  sandboxId: string;
  actor: string;
}

export interface IssuedQuery {
  /** How many sandboxes. */
  limit: number;
  /** Only this one. */
  sandboxId?: string | undefined;
  /** Only those older than this one, which is how to read on. */
  before?: string | undefined;
}

/** Of live sandboxes, newest first. */
export async function listIssued(env: Env, { limit, sandboxId, before }: IssuedQuery): Promise<Issued[]> {
  const { id, passHolders } = sandboxes;
  const rows = await database(env)
    .select({ id, passHolders })
    .from(sandboxes)
    .where(
      and(isNotNull(passHolders), LIVE, sandboxId ? eq(id, sandboxId) : undefined, before ? lt(id, before) : undefined),
    )
    .orderBy(desc(id))
    .limit(limit);
  return rows.flatMap((row) => (row.passHolders ?? []).map((actor) => ({ sandboxId: row.id, actor })));
}

export async function noteIssued(caller: Caller, { id, passHolders }: SandboxRow): Promise<void> {
  const actor = actorOf(caller);
  if (passHolders?.includes(actor)) return;
  const held = sql`coalesce(${sandboxes.passHolders}, '[]')`;
  const kept = sql`iif(json_array_length(${held}) < ${MOST_HOLDERS}, ${held}, json_remove(${held}, '$[1]'))`;
  await caller.db
    .update(sandboxes)
    .set({ passHolders: sql`json_insert(${kept}, '$[#]', ${actor})` })
    .where(eq(sandboxes.id, id));
}
