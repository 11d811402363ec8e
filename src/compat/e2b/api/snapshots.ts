// E2B knows a snapshot by its name if it has one. A name belongs to the newest snapshot that was given it.
import { and, desc, eq, sql } from "drizzle-orm";
import { z } from "zod";
import { SandplaneError } from "../../../../protocol/errors.ts";
import { LIMITS } from "../../../../protocol/limits.ts";
import type { Caller } from "../../../access/caller.ts";
import { detailsOf } from "../../../audit/details.ts";
import { snapshots } from "../../../db/schema.ts";
import { page, pastCursor } from "../../../http/paging.ts";
import {
  deleteSnapshot,
  isCalled,
  readyFor,
  SNAPSHOT_ID,
  snapshotsCalled,
  takeSnapshot,
} from "../../../snapshots/snapshots.ts";
import { findExisting } from "./lifecycle.ts";
import { answerPage, Paging } from "./list.ts";
import { DEFAULT_TAG, isBuiltIn, noTemplate, withoutDefaultTag } from "./templates.ts";

export const SnapshotQuery = Paging.extend({ sandboxID: z.string(), name: z.string() }).partial();

const SUPERSEDED = sql`EXISTS (SELECT 1 FROM snapshots AS newer WHERE newer.tenant_id = snapshots.tenant_id
  AND newer.id > snapshots.id AND newer.name = snapshots.name AND newer.state = 'ready')`;

function view({ id, name }: { id: string; name: string | null }): object {
  const tagged = name?.includes(":") ? name : `${name ?? id}${DEFAULT_TAG}`;
  return { snapshotID: tagged, names: name === null ? [] : [tagged] };
}

export async function snapshot(caller: Caller, id: string, asked: string | undefined): Promise<object> {
  const name = asked && withoutDefaultTag(asked);
  if (name !== undefined && (!name || isBuiltIn(name) || SNAPSHOT_ID.test(name)))
    throw new SandplaneError("invalid", `name: ${asked} cannot name a snapshot`, { field: "name" });
  caller.note?.({ details: detailsOf({ name }) });
  await findExisting(caller, id);
  const taken = await takeSnapshot(caller, id, { name });
  caller.note?.({ target: taken.id });
  return view(taken);
}

export async function listSnapshots(caller: Caller, query: z.infer<typeof SnapshotQuery>): Promise<Response> {
  const { sandboxID, name, limit, nextToken: cursor } = query;
  const where = and(
    readyFor(caller),
    sandboxID ? eq(snapshots.sandboxId, sandboxID) : undefined,
    name ? isCalled(withoutDefaultTag(name)) : undefined,
    pastCursor(snapshots.id, { cursor }),
  );
  const rows = caller.db
    .select({ id: snapshots.id, name: sql<string | null>`iif(${SUPERSEDED}, NULL, ${snapshots.name})` })
    .from(snapshots)
    .where(where)
    .orderBy(desc(snapshots.id));
  return answerPage(await page(rows, { limit }, view));
}

/** By name, all that were given it go, the oldest first, so that a failure never hands the name to an older one. */
export async function deleteTemplate(caller: Caller, template: string): Promise<void> {
  const found = await snapshotsCalled(caller, withoutDefaultTag(template), LIMITS.pageSize + 1);
  if (found.length === 0) throw noTemplate(template);
  if (found.length > LIMITS.pageSize)
    throw new SandplaneError(
      "conflict",
      `over ${LIMITS.pageSize} snapshots have had this name: delete some by id first`,
    );
  caller.note?.({ target: found[0]?.id ?? null });
  for (const { id } of found.reverse()) await deleteSnapshot(caller, id);
}
