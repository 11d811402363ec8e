import { and, eq, inArray, ne, sql } from "drizzle-orm";
import type { NewRunner, Runner } from "../../protocol/api/runners.ts";
import { hasCode, SandplaneError } from "../../protocol/errors.ts";
import { newSecret } from "../../protocol/ids.ts";
import { NextCredential } from "../../protocol/link.ts";
import type { Caller } from "../access/caller.ts";
import { sha256 } from "../access/secrets.ts";
import { type RunnerRow, runners } from "../db/schema.ts";
import { hubOf, RunnerClient } from "../hub/client.ts";
import { findManaged, updateRunner, viewRunner } from "./runners.ts";

const ROTATION_ROUNDS = 3;

/**
 * The runner stores a second credential, the record swaps the first for it, and only then does the runner forget the first.
 * So wherever this is cut short, the runner holds the one that the record has. Undefined if another round is needed.
 */
async function rotateOnce(caller: Caller, id: string): Promise<RunnerRow | undefined> {
  const { state, credentialHash: recorded } = await findManaged(caller, id);
  if (state !== "online" || !recorded)
    throw new SandplaneError("conflict", `runner ${id} is ${state}: only an online runner can rotate its credential`);
  const runner = new RunnerClient(caller.env, id);
  const { result } = await runner.request("credential.next", { recorded }).catch((error) => {
    if (!hasCode(error, "not_supported")) throw error;
    throw new SandplaneError("conflict", `runner ${id} is too old to rotate its credential: upgrade it`);
  });
  const next = NextCredential.parse(result);
  if (!next) return undefined;
  const [row] = await caller.db
    .update(runners)
    .set({ credentialHash: next.hash, rotatedAt: Date.now() })
    .where(and(eq(runners.id, id), eq(runners.credentialHash, recorded), inArray(runners.state, ["online", "offline"])))
    .returning();
  // A runner that misses this finds out when it next connects.
  if (row) await runner.attempt("credential.settle", { recorded: next.hash }).catch(() => {});
  // One that an earlier rotation left on the disk may have leaked together with the first.
  return next.fresh ? row : undefined;
}

export async function rotateRunner(caller: Caller, id: string): Promise<Runner> {
  for (let round = 0; round < ROTATION_ROUNDS; round++) {
    const row = await rotateOnce(caller, id);
    if (row) return viewRunner(caller, row);
  }
  throw new SandplaneError("conflict", `the credential of runner ${id} is being rotated by another request: try again`);
}

/** Its sandboxes stay on record. Any earlier join token stops working too. */
export async function revokeRunner(caller: Caller, id: string): Promise<NewRunner> {
  const token = newSecret("spj");
  const row = await updateRunner(caller, id, {
    state: sql`iif(${ne(runners.state, "pending")}, 'revoked', 'pending')`,
    joinHash: await sha256(token),
    revokedAt: sql`max(${Date.now()}, coalesce(${runners.revokedAt}, 0) + 1)`,
  });
  // A hub stays near its first caller, which must be its runner.
  if (row.state === "revoked") await hubOf(caller.env, id).revoke(row.revokedAt ?? 0);
  return { ...viewRunner(caller, row), token };
}
