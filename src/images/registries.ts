import { and, desc, eq, type SQL } from "drizzle-orm";
import type { Page } from "../../protocol/api/common.ts";
import type { Registry, RegistryLogin } from "../../protocol/api/images.ts";
import { SandplaneError } from "../../protocol/errors.ts";
import { registryName, registryOf } from "../../protocol/images.ts";
import type { Caller } from "../access/caller.ts";
import { seal, unseal } from "../access/sealing.ts";
import { isoTime } from "../db/database.ts";
import { registries } from "../db/schema.ts";
import { type PageRequest, page, pastCursor } from "../http/paging.ts";

const ownerOf = (tenantId: string, host: string): string => `the login of tenant ${tenantId} for ${host}`;
const its = ({ tenantId }: Caller, host: string): SQL | undefined =>
  and(eq(registries.tenantId, tenantId), eq(registries.id, host));

function view({ id, username, updatedAt }: typeof registries.$inferSelect): Registry {
  return { host: id, username, updatedAt: isoTime(updatedAt) };
}

function hostOf(given: string): string {
  const host = given.length <= 200 && registryName(given);
  if (host) return host;
  throw new SandplaneError("invalid", "host: must be a registry's host, such as example.com:5000", { field: "host" });
}

export async function putRegistry(
  caller: Caller,
  given: string,
  { username, password }: RegistryLogin,
): Promise<Registry> {
  const { db, env, tenantId } = caller;
  const id = hostOf(given);
  const set = { username, sealed: await seal(env, ownerOf(tenantId, id), password), updatedAt: Date.now() };
  const target = [registries.tenantId, registries.id];
  return view(
    await db
      .insert(registries)
      .values({ tenantId, id, ...set })
      .onConflictDoUpdate({ target, set })
      .returning()
      .get(),
  );
}

export function listRegistries({ db, tenantId }: Caller, query: PageRequest): Promise<Page<Registry>> {
  const where = and(eq(registries.tenantId, tenantId), pastCursor(registries.id, query));
  return page(db.select().from(registries).where(where).orderBy(desc(registries.id)), query, view);
}

export async function deleteRegistry(caller: Caller, host: string): Promise<void> {
  await caller.db.delete(registries).where(its(caller, hostOf(host)));
}

export async function loginFor(caller: Caller, image: string): Promise<RegistryLogin | undefined> {
  const row = await caller.db
    .select()
    .from(registries)
    .where(its(caller, registryOf(image)))
    .get();
  return (
    row && { username: row.username, password: await unseal(caller.env, ownerOf(row.tenantId, row.id), row.sealed) }
  );
}
