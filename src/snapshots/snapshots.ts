import { and, desc, eq, inArray, type SQL, sql } from "drizzle-orm";
import type { Page } from "../../protocol/api/common.ts";
import type { CreateSnapshot, Snapshot } from "../../protocol/api/snapshots.ts";
import { hasCode, SandplaneError } from "../../protocol/errors.ts";
import { newId } from "../../protocol/ids.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { SnapshotContents } from "../../protocol/link.ts";
import type { Caller } from "../access/caller.ts";
import { isoTime } from "../db/database.ts";
import { type SnapshotRow, snapshots } from "../db/schema.ts";
import { type PageRequest, page, pastCursor } from "../http/paging.ts";
import { inSandbox, liveSandbox } from "../sandboxes/start.ts";
import { removeSnapshot } from "./bucket.ts";
import { ifRoomFor, noRoom } from "./room.ts";

/** A tar of `/workspace`, `/home/user` and `/tmp`, compressed with zstd. */
const FORMAT = 1;

export function viewSnapshot({ id, name, sandboxId, bytes, diskMb, image, createdAt }: SnapshotRow): Snapshot {
  return { id, name, sandboxId, bytes, diskMb, image, createdAt: isoTime(createdAt) };
}

export const readyFor = ({ tenantId, profiles }: Caller): SQL | undefined =>
  and(
    eq(snapshots.tenantId, tenantId),
    eq(snapshots.state, "ready"),
    profiles ? inArray(snapshots.profile, profiles) : undefined,
  );

export async function findSnapshot(caller: Caller, id: string): Promise<SnapshotRow> {
  const row = await caller.db
    .select()
    .from(snapshots)
    .where(and(eq(snapshots.id, id), readyFor(caller)))
    .get();
  if (!row) throw new SandplaneError("not_found", `there is no snapshot ${id}`);
  return row;
}

export const SNAPSHOT_ID = /^sn[a-z\d]{23}$/;

/** An id never stands for a name, so no snapshot can be named to take another's place. */
export function isCalled(idOrName: string): SQL {
  return eq(SNAPSHOT_ID.test(idOrName) ? snapshots.id : snapshots.name, idOrName);
}

/** Newest first. */
export function snapshotsCalled(caller: Caller, idOrName: string, limit: number): Promise<SnapshotRow[]> {
  const where = and(readyFor(caller), isCalled(idOrName));
  return caller.db.select().from(snapshots).where(where).orderBy(desc(snapshots.id)).limit(limit);
}

export function listSnapshots(caller: Caller, query: PageRequest): Promise<Page<Snapshot>> {
  const where = and(readyFor(caller), pastCursor(snapshots.id, query));
  return page(caller.db.select().from(snapshots).where(where).orderBy(desc(snapshots.id)), query, viewSnapshot);
}

/** With a key, a repeat joins the snapshot that is under way, or returns the finished one. */
export async function takeSnapshot(
  caller: Caller,
  sandboxId: string,
  { name }: CreateSnapshot,
  key?: string,
): Promise<Snapshot> {
  const { db, env, tenantId } = caller;
  const { runnerId, diskMb, image, profile } = await liveSandbox(caller, sandboxId);
  const unfinished = {
    profile,
    state: "creating",
    format: FORMAT,
    bytes: 0,
    sha256: "",
    createdAt: Date.now(),
  } as const;
  const begun = await db
    .insert(snapshots)
    .values({ id: newId("sn"), idempotencyKey: key, name, tenantId, sandboxId, runnerId, diskMb, image, ...unfinished })
    .onConflictDoUpdate({ target: [snapshots.sandboxId, snapshots.idempotencyKey], set: { sandboxId } })
    .returning()
    .get();
  if (begun.name !== (name ?? null))
    throw new SandplaneError("conflict", "this Idempotency-Key was used with another body");
  if (begun.state === "ready") return viewSnapshot(begun);
  const { id, createdAt } = begun;
  const advance = async (state: "creating" | "ready", contents?: SnapshotContents): Promise<SnapshotRow> => {
    const from: Array<SnapshotRow["state"]> = contents ? ["creating", "ready"] : ["creating"];
    const [, [row]] = await db.batch([
      db
        .update(snapshots)
        .set({ ...contents, state: ifRoomFor(contents?.bytes ?? sql`max(1, ${snapshots.bytes})`, state) })
        .where(and(eq(snapshots.id, id), inArray(snapshots.state, from))),
      db.select().from(snapshots).where(eq(snapshots.id, id)),
    ]);
    if (row?.state === "refused") throw await noRoom(db, tenantId);
    if (!row || row.state === "removing")
      throw new SandplaneError("conflict", "the snapshot took too long, and was given up");
    return row;
  };
  try {
    // Without any room, the sandbox need not be started or frozen.
    await advance("creating");
    const contents = await inSandbox(caller, sandboxId, (runner) =>
      runner.poll("sandbox.snapshot", { id: sandboxId, snapshotId: id }, createdAt + LIMITS.prepareMs),
    ).catch(async (error) => {
      const refused = await db.$count(snapshots, and(eq(snapshots.id, id), eq(snapshots.state, "refused")));
      throw refused ? await noRoom(db, tenantId) : error;
    });
    return viewSnapshot(await advance("ready", SnapshotContents.parse(contents)));
  } catch (error) {
    // Another request with the key may still see it through. If none does, a hub's alarm removes it.
    const mayGoOn = key !== undefined && hasCode(error, "disconnected", "runner_offline");
    if (!mayGoOn) caller.waitUntil(removeSnapshot(env, id, "if unfinished"));
    throw error;
  }
}

export async function deleteSnapshot(caller: Caller, id: string): Promise<void> {
  await removeSnapshot(caller.env, (await findSnapshot(caller, id)).id);
}
