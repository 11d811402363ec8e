import { and, desc, eq, inArray, type SQL } from "drizzle-orm";
import type { Page } from "../../protocol/api/common.ts";
import { type PutSecret, type Secret, SecretName } from "../../protocol/api/secrets.ts";
import { SandplaneError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { GivenSecret } from "../../protocol/link.ts";
import type { Caller } from "../access/caller.ts";
import { seal, unseal } from "../access/sealing.ts";
import { type Database, database, isoTime } from "../db/database.ts";
import { sandboxes } from "../db/schema.ts";
import { secrets } from "../db/tables/policy.ts";
import type { Env } from "../env.ts";
import { type PageRequest, page, pastCursor } from "../http/paging.ts";
import { parse } from "../http/parse.ts";
import { LIVE } from "../sandboxes/deadlines.ts";

type Row = typeof secrets.$inferSelect;

/** With the hosts in it, changing those in D1 cannot send the value elsewhere. */
const ownerOf = ({ tenantId, id, hosts }: Pick<Row, "tenantId" | "id" | "hosts">): string =>
  `the secret ${id} of tenant ${tenantId}${hosts ? ` for ${hosts.join(", ")}` : ""}`;
const among = (tenantId: string, names: string[]): SQL | undefined =>
  and(eq(secrets.tenantId, tenantId), inArray(secrets.id, names));
const view = ({ id, hosts, updatedAt }: Row): Secret => ({ name: id, hosts, updatedAt: isoTime(updatedAt) });

function rowsOf(db: Database, tenantId: string, names: string[]): Promise<Row[]> {
  return db.select().from(secrets).where(among(tenantId, names));
}

/** The hosts are always given with the value, so nobody can point a stored value at a server of their own. */
export async function putSecret(
  { db, env, tenantId }: Caller,
  name: string,
  { value, hosts }: PutSecret,
): Promise<Secret> {
  const key = { tenantId, id: parse(SecretName, name, "name"), hosts: hosts ?? null };
  if (
    (await db.$count(secrets, eq(secrets.tenantId, tenantId))) >= LIMITS.secrets &&
    (await rowsOf(db, tenantId, [name])).length === 0
  )
    throw new SandplaneError("quota_exceeded", `a tenant has at most ${LIMITS.secrets} secrets`, { field: "secrets" });
  const set = { ...key, sealed: await seal(env, ownerOf(key), value), updatedAt: Date.now() };
  await db
    .insert(secrets)
    .values(set)
    .onConflictDoUpdate({ target: [secrets.tenantId, secrets.id], set });
  return view(set);
}

export function listSecrets({ db, tenantId }: Caller, query: PageRequest): Promise<Page<Secret>> {
  const where = and(eq(secrets.tenantId, tenantId), pastCursor(secrets.id, query));
  return page(db.select().from(secrets).where(where).orderBy(desc(secrets.id)), query, view);
}

export async function deleteSecret({ db, tenantId }: Caller, name: string): Promise<void> {
  await db.delete(secrets).where(among(tenantId, [name]));
}

/** Throws unless the tenant has them all, and says whether any is bound to hosts. */
export async function anyIsBound({ db, tenantId }: Caller, names: string[]): Promise<boolean> {
  const rows = names.length > 0 ? await rowsOf(db, tenantId, names) : [];
  const missing = names.find((name) => !rows.some(({ id }) => id === name));
  if (missing) throw new SandplaneError("invalid", `secrets: there is no secret ${missing}`, { field: "secrets" });
  return rows.some(({ hosts }) => hosts);
}

/** A runner gets only those of a live sandbox that is placed on it. One that was deleted since is left out. */
export async function secretsForRunner(env: Env, runnerId: string, sandboxId: string): Promise<GivenSecret[]> {
  const db = database(env);
  const sandbox = await db
    .select()
    .from(sandboxes)
    .where(and(eq(sandboxes.id, sandboxId), eq(sandboxes.runnerId, runnerId), LIVE))
    .get();
  const rows = sandbox ? await rowsOf(db, sandbox.tenantId, sandbox.secrets) : [];
  return Promise.all(
    rows.map(async (row) => ({ name: row.id, hosts: row.hosts, value: await unseal(env, ownerOf(row), row.sealed) })),
  );
}
