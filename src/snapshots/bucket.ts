import { and, eq, exists, isNull, lt, ne, sql } from "drizzle-orm";
import { SandplaneError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { snapshotParts, snapshotRoom } from "../../protocol/link.ts";
import { database } from "../db/database.ts";
import { sandboxes, snapshots } from "../db/schema.ts";
import type { Env } from "../env.ts";
import { authenticateRunner } from "../runners/enrolment.ts";
import { STARTING } from "../sandboxes/deadlines.ts";
import { ifRoomFor } from "./room.ts";

const ABANDONED_AT_ONCE = 10;

const keyOf = (id: string, part: number | ""): string => `snapshots/${id}/${part}`;
const notYours = (id: string): Error =>
  new SandplaneError("not_found", `this runner has no business with snapshot ${id}`);

/** Parts are separate objects, so each is under the limit on a request's body and can be sent again by itself. */
export async function putPart(env: Env, request: Request, id: string, part: number): Promise<Response> {
  const runner = await authenticateRunner(env, request);
  const taking = and(eq(snapshots.id, id), eq(snapshots.runnerId, runner.id), eq(snapshots.state, "creating"));
  const db = database(env);
  const snapshot = await db.select().from(snapshots).where(taking).get();
  if (!snapshot) throw notYours(id);
  const length = Number(request.headers.get("content-length") ?? Infinity);
  if (length > LIMITS.snapshotPartBytes || part >= snapshotParts(snapshotRoom(snapshot.diskMb))) {
    throw new SandplaneError("too_large", "the part is too large, or lies past the size of the sandbox's disk");
  }
  const bytes = sql`max(${snapshots.bytes}, ${part * LIMITS.snapshotPartBytes + length})`;
  const [claimed] = await db
    .update(snapshots)
    .set({ bytes, state: ifRoomFor(bytes, "creating") })
    .where(taking)
    .returning();
  // Not a 429, which the runner would try again.
  if (claimed?.state === "refused") throw new SandplaneError("too_large", "the tenant has no room for the snapshot");
  await env.SNAPSHOTS.put(keyOf(id, part), request.body);
  // A slow attempt can end after its repeat has finished the snapshot, whose part this then is.
  const wanted = and(eq(snapshots.id, id), ne(snapshots.state, "removing"));
  if ((await db.$count(snapshots, wanted)) > 0) return new Response(null, { status: 204 });
  // It was given up meanwhile, and nothing else would remove this part.
  await env.SNAPSHOTS.delete(keyOf(id, part));
  throw notYours(id);
}

/** A runner can read a snapshot only while it is starting a sandbox from it. */
export async function getPart(env: Env, request: Request, id: string, part: number): Promise<Response> {
  const runner = await authenticateRunner(env, request);
  const db = database(env);
  const restoring = and(
    eq(sandboxes.runnerId, runner.id),
    isNull(sandboxes.purgedAt),
    STARTING,
    sql`${sandboxes.origin} ->> 'snapshot' = ${id}`,
  );
  const allowed = and(eq(snapshots.id, id), exists(db.select({ id: sandboxes.id }).from(sandboxes).where(restoring)));
  const object = (await db.$count(snapshots, allowed)) > 0 ? await env.SNAPSHOTS.get(keyOf(id, part)) : null;
  if (!object) throw notYours(id);
  return new Response(object.body, { headers: { "content-type": "application/octet-stream" } });
}

/** The row goes last, so that an interrupted removal is taken up again. */
export async function removeSnapshot(env: Env, id: string, only?: "if unfinished"): Promise<void> {
  const db = database(env);
  const which = and(eq(snapshots.id, id), only && ne(snapshots.state, "ready"));
  const { meta } = await db.update(snapshots).set({ state: "removing", idempotencyKey: null }).where(which);
  if (meta.changes === 0) return;
  for (let more = true; more; ) {
    const { objects, truncated } = await env.SNAPSHOTS.list({ prefix: keyOf(id, "") });
    if (objects.length > 0) await env.SNAPSHOTS.delete(objects.map(({ key }) => key));
    more = truncated;
  }
  await db.delete(snapshots).where(eq(snapshots.id, id));
}

export async function removeAbandonedSnapshots(env: Env): Promise<void> {
  const abandoned = and(sql`${snapshots.state} != 'ready'`, lt(snapshots.createdAt, Date.now() - LIMITS.prepareMs));
  for (const { id } of await database(env).select().from(snapshots).where(abandoned).limit(ABANDONED_AT_ONCE)) {
    await removeSnapshot(env, id, "if unfinished");
  }
}
