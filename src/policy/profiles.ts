import { and, desc, eq, type SQL } from "drizzle-orm";
import type { Page } from "../../protocol/api/common.ts";
import { type Profile, type PutProfile, Word } from "../../protocol/api/profiles.ts";
import { SandplaneError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { completeProfile, PROFILES } from "../../protocol/profiles.ts";
import type { Caller } from "../access/caller.ts";
import { profiles } from "../db/tables/policy.ts";
import { parse, refuseOversized } from "../http/parse.ts";
import { applyProfile, hasScope } from "./policy.ts";
import { checkTool } from "./tools.ts";

const BUILT_IN = new Map<string, Profile>(Object.entries(PROFILES));

const named = ({ tenantId }: Caller, name: string): SQL | undefined =>
  and(eq(profiles.tenantId, tenantId), eq(profiles.id, name));

export async function findProfile(caller: Caller, name: string): Promise<Profile | undefined> {
  if (BUILT_IN.has(name)) return BUILT_IN.get(name);
  const row = await caller.db.select().from(profiles).where(named(caller, name)).get();
  return row && completeProfile(name, row.definition);
}

/** Its variables are for those who may change it. */
function shown(caller: Caller, profile: Profile): Profile {
  return hasScope(caller, "manage") ? profile : { ...profile, env: undefined };
}

const usable = ({ profiles }: Caller, name: string): boolean => profiles?.includes(name) ?? true;

export async function getProfile(caller: Caller, name: string): Promise<Profile> {
  const profile = usable(caller, name) && (await findProfile(caller, name));
  if (!profile) throw new SandplaneError("not_found", `there is no profile ${name}`);
  return shown(caller, profile);
}

/** A tenant has few, so they come in one page. */
export async function listProfiles(caller: Caller): Promise<Page<Profile>> {
  const rows = await caller.db
    .select()
    .from(profiles)
    .where(eq(profiles.tenantId, caller.tenantId))
    .orderBy(desc(profiles.updatedAt));
  const all = [...rows.map(({ id, definition }) => completeProfile(id, definition)), ...BUILT_IN.values()];
  return { items: all.filter(({ name }) => usable(caller, name)).map((each) => shown(caller, each)), nextCursor: null };
}

function requireOwn(name: string): void {
  if (BUILT_IN.has(name))
    throw new SandplaneError("conflict", `the profile ${name} is built in: store yours under another name`);
}

/** Sandboxes that exist keep the rules that they were made with. */
export async function putProfile(caller: Caller, name: string, definition: PutProfile): Promise<Profile> {
  const { db, tenantId } = caller;
  requireOwn(parse(Word, name, "name"));
  refuseOversized(definition, "a profile's fields", LIMITS.profileBytes);
  for (const [key, tool] of Object.entries(definition.tools ?? {})) checkTool(key, tool);
  const profile = completeProfile(name, definition);
  // Its own defaults must pass its maxima, and its tier be the caller's to grant.
  applyProfile(caller, profile, {});
  if (
    (await db.$count(profiles, eq(profiles.tenantId, tenantId))) >= LIMITS.profiles &&
    !(await findProfile(caller, name))
  )
    throw new SandplaneError("quota_exceeded", `a tenant has at most ${LIMITS.profiles} profiles`, {
      field: "profiles",
    });
  const set = { definition, updatedAt: Date.now() };
  await db
    .insert(profiles)
    .values({ tenantId, id: name, ...set })
    .onConflictDoUpdate({ target: [profiles.tenantId, profiles.id], set });
  return profile;
}

export async function deleteProfile(caller: Caller, name: string): Promise<void> {
  requireOwn(name);
  await caller.db.delete(profiles).where(named(caller, name));
}
