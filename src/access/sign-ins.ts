// A sign-in is a token that has no secret yet. So it is listed, bounded, revoked and pruned as any other,
// and descends from its maker, who therefore cannot approve its own requests through it.
import { and, eq, gt, isNull, sql } from "drizzle-orm";
import type { CreateSignIn, NewToken, SignIn } from "../../protocol/api/access.ts";
import { SandplaneError } from "../../protocol/errors.ts";
import { newSecret } from "../../protocol/ids.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { signInLink } from "../../protocol/sign-in.ts";
import { audited } from "../audit/audited.ts";
import { database, isoTime } from "../db/database.ts";
import { tokens } from "../db/schema.ts";
import type { HttpContext } from "../http/enter.ts";
import type { Caller } from "./caller.ts";
import { apiToken } from "./credentials.ts";
import { bearerOf, sha256 } from "./secrets.ts";
import { mint, viewToken } from "./tokens.ts";

/** No token's hash has this form, so a code is no token, and a token no code. */
async function hashOfCode(code: string): Promise<string> {
  return `code:${await sha256(code)}`;
}

export async function createSignIn(caller: Caller, request: CreateSignIn, origin: string): Promise<SignIn> {
  const code = newSecret("sps");
  const expiresAt = Math.min(Date.now() + LIMITS.signInCodeMs, caller.expiresAt ?? Infinity);
  const asked = { ...request, name: request.name ?? "dashboard", scopes: request.scopes ?? caller.scopes };
  const { id } = await mint(caller, asked, await hashOfCode(code), expiresAt);
  return { id, code, url: signInLink(origin, code), expiresAt: isoTime(expiresAt) };
}

/** One statement finds the code and replaces it, so only one of several racing requests gets the token. */
export async function redeemSignIn({ env, req, executionCtx }: HttpContext): Promise<NewToken> {
  const codeHash = await hashOfCode(bearerOf(env, req.raw));
  const [token, now] = [newSecret("sp"), Date.now()];
  const until = now + LIMITS.signInMs;
  const makers = sql`(SELECT maker.expires_at FROM tokens AS maker WHERE maker.id = tokens.parent_id)`;
  const [row] = await database(env)
    .update(tokens)
    .set({ hash: await sha256(token), expiresAt: sql`min(${until}, coalesce(${makers}, ${until}))` })
    .where(and(eq(tokens.hash, codeHash), isNull(tokens.revokedAt), gt(tokens.expiresAt, now)))
    .returning();
  if (!row) {
    const message = "this sign-in link was used, has expired or is not known: `sandplane dashboard` prints a new one";
    throw new SandplaneError("unauthorized", message);
  }
  const deed = { action: "sign-in.redeem", kind: "change", target: row.id } as const;
  return audited(env, req.raw, executionCtx, apiToken(env, token), deed, async () => ({ ...viewToken(row), token }));
}
