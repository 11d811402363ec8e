import { toBytes, toHex } from "../../protocol/bytes.ts";
import { SandplaneError } from "../../protocol/errors.ts";
import type { Env } from "../env.ts";

const SHORTEST_ADMIN_TOKEN = 16;

/** A fast hash is enough: every stored secret is 192 random bits. */
export async function sha256(text: string): Promise<string> {
  return toHex(new Uint8Array(await crypto.subtle.digest("SHA-256", toBytes(text))));
}

export function adminSecret(env: Env): string {
  const secret = env.ADMIN_TOKEN?.trim() ?? "";
  if (secret.length >= SHORTEST_ADMIN_TOKEN) return secret;
  const message = `this control plane is not set up: give it the secret ADMIN_TOKEN, of ${SHORTEST_ADMIN_TOKEN} characters or more`;
  throw new SandplaneError("unauthorized", message);
}

export function bearerOf(env: Env, request: Request): string {
  adminSecret(env);
  const secret = /^bearer +(\S{1,512})$/i.exec(request.headers.get("authorization") ?? "")?.[1];
  if (!secret) throw new SandplaneError("unauthorized", "send a token as `Authorization: Bearer TOKEN`");
  return secret;
}
