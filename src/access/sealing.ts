import { concat, toBytes, toText } from "../../protocol/bytes.ts";
import { SandplaneError } from "../../protocol/errors.ts";
import type { Env } from "../env.ts";

const SHORTEST_KEY = 32;
const NONCE_BYTES = 12;

async function keyOf({ SECRETS_KEY = "" }: Env): Promise<CryptoKey> {
  if (SECRETS_KEY.length < SHORTEST_KEY) {
    const fix = `set the Worker's secret SECRETS_KEY to at least ${SHORTEST_KEY} random characters`;
    throw new SandplaneError("conflict", `this control plane cannot keep secrets yet: ${fix}`);
  }
  const bits = await crypto.subtle.digest("SHA-256", toBytes(SECRETS_KEY));
  return crypto.subtle.importKey("raw", bits, "AES-GCM", false, ["encrypt", "decrypt"]);
}

/** Encrypts a value for D1. `owner` names its row, so that it opens in no other. */
export async function seal(env: Env, owner: string, value: string): Promise<string> {
  const iv = crypto.getRandomValues(new Uint8Array(NONCE_BYTES));
  const cipher = { name: "AES-GCM", iv, additionalData: toBytes(owner) };
  return concat([iv, new Uint8Array(await crypto.subtle.encrypt(cipher, await keyOf(env), toBytes(value)))]).toBase64();
}

export async function unseal(env: Env, owner: string, sealed: string): Promise<string> {
  const bytes = Uint8Array.fromBase64(sealed);
  const cipher = { name: "AES-GCM", iv: bytes.subarray(0, NONCE_BYTES), additionalData: toBytes(owner) };
  const opened = await crypto.subtle.decrypt(cipher, await keyOf(env), bytes.subarray(NONCE_BYTES)).catch(() => {
    throw new SandplaneError("conflict", `${owner} was stored under another SECRETS_KEY: store it again`);
  });
  return toText(new Uint8Array(opened));
}
