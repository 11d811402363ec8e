// A pass lets its holder act as a token inside one sandbox. It is signed and not stored, and dies with that token.
import type { Scope } from "../../protocol/api/access.ts";
import { toBytes, toHex } from "../../protocol/bytes.ts";
import { SandplaneError } from "../../protocol/errors.ts";
import type { Env } from "../env.ts";
import { hasScope } from "../policy/policy.ts";
import { type Bearer, type Credential, tokenWithId } from "./credentials.ts";
import { adminSecret, sha256 } from "./secrets.ts";

/** `spe` is for execs and files, and `spt` for what listens on the sandbox's ports. */
export type PassKind = "spe" | "spt";

const PASS = /^sp[et]_[\da-f]{48}_(sb[a-z\d]{23})_(admin|tk[a-z\d]{23})$/;
const INSIDE: Scope[] = ["read", "exec", "write"];

/** `actor` is a token's id, or `admin`. The same arguments always give the same pass. */
export async function issuePass(env: Env, kind: PassKind, sandboxId: string, actor: string): Promise<string> {
  const secret = toBytes(`${adminSecret(env)} ${env.SECRETS_KEY ?? ""}`);
  const key = await crypto.subtle.importKey("raw", secret, { name: "HMAC", hash: "SHA-256" }, false, ["sign"]);
  const signature = await crypto.subtle.sign("HMAC", key, toBytes(`${kind} ${sandboxId} ${actor}`));
  return `${kind}_${toHex(new Uint8Array(signature, 0, 24))}_${sandboxId}_${actor}`;
}

/** What a pass claims. It has not been checked. */
export function sandboxOfPass(pass: string): string | undefined {
  return PASS.exec(pass)?.[1];
}

export function sandboxPass(env: Env, kind: PassKind, pass: string): Credential {
  const resolve = async (): Promise<Bearer> => {
    const [, sandboxId = "", actor = ""] = PASS.exec(pass) ?? [];
    const [given, right] = await Promise.all([pass, await issuePass(env, kind, sandboxId, actor)].map(sha256));
    if (!sandboxId || given !== right)
      throw new SandplaneError("unauthorized", "the sandbox's access token is not valid");
    return {
      token: tokenWithId(actor === "admin" ? null : actor),
      bounds: (token) => ({
        sandboxId: token.sandboxId ?? sandboxId,
        scopes: INSIDE.filter((scope) => hasScope(token, scope)),
      }),
    };
  };
  return { key: `${kind} ${pass}`, resolve };
}
