import { and, desc, eq, inArray, or } from "drizzle-orm";
import { SandplaneError } from "../../protocol/errors.ts";
import type { PortRef } from "../../protocol/ports.ts";
import { authenticate, type Caller } from "../access/caller.ts";
import { type Bearer, tokenWithId } from "../access/credentials.ts";
import { sandboxOfPass, sandboxPass } from "../access/passes.ts";
import { sha256 } from "../access/secrets.ts";
import { database } from "../db/database.ts";
import { previews } from "../db/tables/previews.ts";
import type { Env } from "../env.ts";
import { livePreviewsOf } from "./previews.ts";
import { asVisitor, portsOf, withoutPreview } from "./wide.ts";

const PREVIEW_TOKEN = /^spv_[\da-f]{48}$/;

async function lookUp(env: Env, { sandboxId, port }: PortRef, token: string | undefined): Promise<Bearer> {
  const hashes = token ? [await sha256(token)] : [];
  const preview = await database(env)
    .select()
    .from(previews)
    .where(
      and(
        livePreviewsOf(sandboxId),
        eq(previews.port, port),
        or(eq(previews.public, true), inArray(previews.hash, hashes)),
      ),
    )
    .orderBy(desc(previews.expiresAt))
    .get();
  if (!preview) {
    const wide = token ? undefined : withoutPreview(await portsOf(env, sandboxId));
    if (wide) return wide;
    // Neither says whether the sandbox exists.
    const message = token
      ? "this link has expired, was revoked, or is for another preview: ask for a new one"
      : "this preview is private: open its link, or send its token as the header Sandplane-Preview-Token";
    throw new SandplaneError("unauthorized", message);
  }
  return {
    token: tokenWithId(preview.tokenId),
    bounds: () => ({ scopes: [], sandboxId, expiresAt: preview.expiresAt }),
  };
}

async function lookUpPass(env: Env, sandboxId: string, pass: string): Promise<Bearer> {
  const { token } = await sandboxPass(env, "spt", pass).resolve();
  const ports = await portsOf(env, sandboxId);
  if (!ports) throw new SandplaneError("not_found", `there is no sandbox ${sandboxId}`);
  return asVisitor(token, ports);
}

/** A visitor acts as the token that made the preview, with none of its scopes, for as long as the preview holds. */
export function admitVisitor(
  env: Env,
  request: Request,
  context: ExecutionContext,
  target: PortRef,
  presented: string | undefined,
): Promise<Caller> {
  const { sandboxId } = target;
  if (presented && sandboxOfPass(presented) === sandboxId) {
    const resolve = (): Promise<Bearer> => lookUpPass(env, sandboxId, presented);
    return authenticate(env, request, context, { key: `ports ${presented}`, resolve });
  }
  const token = presented && PREVIEW_TOKEN.test(presented) ? presented : undefined;
  const key = `preview ${sandboxId} ${target.port} ${token}`;
  return authenticate(env, request, context, { key, resolve: () => lookUp(env, target, token) });
}
