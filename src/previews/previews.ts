import { and, desc, eq, gt, inArray, lte, type SQL, sql } from "drizzle-orm";
import type { Page } from "../../protocol/api/common.ts";
import type { CreatePreview, NewPreview, Preview } from "../../protocol/api/previews.ts";
import { SandplaneError } from "../../protocol/errors.ts";
import { newId, newSecret } from "../../protocol/ids.ts";
import { E2B_PORTS, PORT_LIMITS, refuseHostPorts } from "../../protocol/ports.ts";
import type { Caller } from "../access/caller.ts";
import { forgetLeases } from "../access/lease.ts";
import { sha256 } from "../access/secrets.ts";
import { gate } from "../approvals/gate.ts";
import { isoTime } from "../db/database.ts";
import { type PreviewRow, previews } from "../db/tables/previews.ts";
import { type PageRequest, page, pastCursor } from "../http/paging.ts";
import { requireOpenPorts } from "../policy/policy.ts";
import { findSandbox, requireLive } from "../sandboxes/lookup.ts";
import { previewOrigin } from "./hosts.ts";

export const TOKEN_PARAMETER = "sandplane_preview";
const PRUNE_ROWS = 1000;

/** A preview never outlives its token, so only that token's revocation has to be looked up. */
export function livePreviewsOf(sandboxId: string): SQL | undefined {
  return and(
    eq(previews.sandboxId, sandboxId),
    gt(previews.expiresAt, Date.now()),
    sql`NOT EXISTS (SELECT 1 FROM tokens WHERE tokens.id = previews.token_id AND revoked_at IS NOT NULL)`,
  );
}

export async function requirePorts(caller: Caller, sandboxId: string): Promise<void> {
  const { rules, isolation } = requireLive(await findSandbox(caller, sandboxId));
  requireOpenPorts(rules);
  refuseHostPorts(isolation);
}

function view(caller: Caller, apiUrl: URL, row: PreviewRow): Preview {
  const { id, sandboxId, port, tokenId, createdAt, expiresAt } = row;
  const url = `${previewOrigin(caller.env, apiUrl, row)}/`;
  const times = { createdAt: isoTime(createdAt), expiresAt: isoTime(expiresAt) };
  return { id, sandboxId, port, public: row.public, url, createdBy: tokenId ?? "admin", ...times };
}

/** `apiUrl` is where the caller reached the API. A preview ends with the caller's token, if that comes first. */
export async function createPreview(
  caller: Caller,
  apiUrl: URL,
  sandboxId: string,
  { port, public: open = false, expiresInMs = PORT_LIMITS.previewMs }: CreatePreview,
): Promise<NewPreview> {
  const { db, tokenId } = caller;
  await requirePorts(caller, sandboxId);
  if (E2B_PORTS.includes(port))
    throw new SandplaneError("invalid", `port: ${port} is kept for E2B's SDKs`, { field: "port" });
  const [token, createdAt] = [newSecret("spv"), Date.now()];
  const expiresAt = Math.min(createdAt + expiresInMs, caller.expiresAt ?? Infinity);
  const row = {
    id: newId("pv"),
    sandboxId,
    port,
    public: open,
    hash: await sha256(token),
    tokenId,
    createdAt,
    expiresAt,
  };
  // This can fail, and must not use up an approval.
  const preview = view(caller, apiUrl, row);
  await gate(caller, sandboxId, { action: "preview.create", request: { port, public: open, expiresInMs } });
  const expired = db.select({ id: previews.id }).from(previews).where(lte(previews.expiresAt, createdAt));
  const tooMany = gt(db.$count(previews, livePreviewsOf(sandboxId)), PORT_LIMITS.previews);
  const [, , undone] = await db.batch([
    db.delete(previews).where(inArray(previews.id, expired.limit(PRUNE_ROWS))),
    db.insert(previews).values(row),
    db.delete(previews).where(and(eq(previews.id, row.id), tooMany)),
  ]);
  if (undone.meta.changes > 0)
    throw new SandplaneError("quota_exceeded", `a sandbox has at most ${PORT_LIMITS.previews} previews: revoke one`);
  return { ...preview, url: open ? preview.url : `${preview.url}?${TOKEN_PARAMETER}=${token}`, token };
}

export async function listPreviews(
  caller: Caller,
  apiUrl: URL,
  sandboxId: string,
  query: PageRequest,
): Promise<Page<Preview>> {
  requireLive(await findSandbox(caller, sandboxId));
  const where = and(livePreviewsOf(sandboxId), pastCursor(previews.id, query));
  const rows = caller.db.select().from(previews).where(where).orderBy(desc(previews.id));
  return page(rows, query, (row) => view(caller, apiUrl, row));
}

/** What is open through it ends within a lease. */
export async function revokePreview(caller: Caller, sandboxId: string, id: string): Promise<void> {
  await findSandbox(caller, sandboxId);
  const { meta } = await caller.db.delete(previews).where(and(eq(previews.id, id), eq(previews.sandboxId, sandboxId)));
  if (meta.changes === 0) throw new SandplaneError("not_found", `there is no preview ${id}`);
  forgetLeases();
}
