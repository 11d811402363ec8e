import { and, eq, gt, notExists, or, sql } from "drizzle-orm";
import type { JoinRunner } from "../../protocol/api/runners.ts";
import { SandplaneError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { PROTOCOL_VERSION } from "../../protocol/link.ts";
import { bearerOf, sha256 } from "../access/secrets.ts";
import { add } from "../audit/buffer.ts";
import { newEntry } from "../audit/entry.ts";
import { type Background, writeSoon } from "../audit/writer.ts";
import { database } from "../db/database.ts";
import { type RunnerRow, runners } from "../db/schema.ts";
import type { Env } from "../env.ts";
import { hubOf } from "../hub/client.ts";

/** A join token binds to one credential. Repeating the same pair is how a runner retries. */
export async function join(
  env: Env,
  background: Background,
  token: string,
  { credential, id }: JoinRunner,
): Promise<{ id: string }> {
  const credentialHash = await sha256(credential);
  const db = database(env);
  const holders = db.select({ id: runners.id }).from(runners).where(eq(runners.credentialHash, credentialHash));
  const unused = and(
    // From another base folder, a revoked runner's first hello would fail all of its sandboxes.
    id === undefined ? eq(runners.state, "pending") : and(eq(runners.state, "revoked"), eq(runners.id, id)),
    gt(sql`coalesce(${runners.revokedAt}, ${runners.createdAt})`, Date.now() - LIMITS.joinTokenMs),
    notExists(holders),
  );
  const repeated = and(eq(runners.state, "offline"), eq(runners.credentialHash, credentialHash));
  const [runner] = await db
    .update(runners)
    .set({ credentialHash, state: "offline", expectedUntil: null })
    .where(and(eq(runners.joinHash, await sha256(token)), or(unused, repeated)))
    .returning({ id: runners.id });
  if (!runner) {
    const remedy =
      id === undefined
        ? "add the runner again. A revoked runner's token works only with its own base folder"
        : "revoke the runner again for a new one";
    throw new SandplaneError("unauthorized", `the join token is unknown, used or expired: ${remedy}`);
  }
  const facts = { actor: runner.id, target: runner.id, details: { again: id !== undefined } };
  add(newEntry({ ...facts, tenantId: "default", toOwner: true, action: "runner.join", outcome: "ok" }));
  writeSoon(env, background);
  return runner;
}

function checkProtocol(spoken: number): void {
  if (spoken === PROTOCOL_VERSION) return;
  const older = spoken > PROTOCOL_VERSION ? "control plane" : "runner";
  const versions = `the runner speaks protocol ${spoken} and the control plane ${PROTOCOL_VERSION}`;
  throw new SandplaneError("protocol_mismatch", `${versions}: upgrade the ${older}`);
}

export async function authenticateRunner(env: Env, request: Request): Promise<RunnerRow> {
  const hash = await sha256(bearerOf(env, request));
  const runner = await database(env).select().from(runners).where(eq(runners.credentialHash, hash)).get();
  if (!runner) throw new SandplaneError("unauthorized", "the control plane does not know this runner's credential");
  if (runner.state === "revoked")
    throw new SandplaneError("unauthorized", "this runner's credential was revoked: start it with its new join token");
  if (runner.state === "removed")
    throw new SandplaneError("forbidden", "this runner was removed from its control plane");
  return runner;
}

/** Hands the runner's socket to its hub. */
export async function connect(env: Env, request: Request): Promise<Response> {
  const runner = await authenticateRunner(env, request);
  checkProtocol(Number(new URL(request.url).searchParams.get("protocol")) || 0);
  if (request.headers.get("upgrade")?.toLowerCase() !== "websocket")
    throw new SandplaneError("invalid", "this route is a WebSocket");
  return hubOf(env, runner.id).fetch(`https://hub/runner/${runner.id}?revokedAt=${runner.revokedAt ?? 0}`, {
    headers: { upgrade: "websocket" },
  });
}
